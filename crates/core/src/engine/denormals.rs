//! Keeps numbers too small to hear from slowing the processor down.

/// Runs `work` with subnormal floats taken as zero, where the processor has such a mode.
#[allow(unsafe_code)]
pub fn flushed<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: the mode changes only results below the smallest normal float, on which no index or
    // length depends, and it is restored before this returns or unwinds.
    return unsafe { no_denormals::no_denormals(work) };
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
    work()
}
