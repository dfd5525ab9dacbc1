//! The choice of instruction set.

use std::sync::OnceLock;

use fearless_simd::Level;

/// The instruction set for new processors: the best there is, or the one that `UNHUM_SIMD` names.
///
/// Call this at set-up and keep the result, as the first call allocates.
pub fn level() -> Level {
    static CHOSEN: OnceLock<Level> = OnceLock::new();
    *CHOSEN.get_or_init(|| {
        let wanted = std::env::var("UNHUM_SIMD").unwrap_or_default();
        let named = available().into_iter().find(|(name, _)| *name == wanted);
        named.map_or_else(Level::new, |(_, level)| level)
    })
}

/// Every instruction set that this machine can run, by name, best first.
pub fn available() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let special = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let special = [("native", Some(best))];
    let plain = [("baseline", Level::baseline())];
    special.into_iter().filter_map(|(name, level)| Some((name, level?))).chain(plain).collect()
}
