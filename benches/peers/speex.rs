//! SpeexDSP's echo canceller, from the system's shared library.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use libloading::{Library, Symbol};

const SET_SAMPLING_RATE: c_int = 24;

pub struct Speex(Library);

impl Speex {
    pub fn load() -> Self {
        // SAFETY: the library runs no code of its own when it is loaded.
        let library = unsafe { Library::new("libspeexdsp.so.1") };
        Self(library.expect("SpeexDSP is missing; scripts/test installs it"))
    }

    /// Cleans `primary` in frames of `frame` samples, with a filter of `tail` taps.
    pub fn cancel(
        &self,
        rate_hz: u32,
        primary: &[f32],
        reference: &[f32],
        frame: usize,
        tail: usize,
    ) -> Vec<f32> {
        let padded = primary.len().next_multiple_of(frame);
        let [near, far] = [primary, reference].map(|samples| {
            let mut integers: Vec<i16> =
                samples.iter().map(|sample| (sample * 32_768.0).round() as i16).collect();
            integers.resize(padded, 0);
            integers
        });
        let mut output = vec![0_i16; padded];
        // SAFETY: the signatures are those of speex_echo.h, every buffer holds a whole frame, and the
        // state is used only between its making and its end.
        unsafe {
            let init: Symbol<unsafe extern "C" fn(c_int, c_int) -> *mut c_void> =
                self.0.get("speex_echo_state_init").unwrap();
            let control: Symbol<unsafe extern "C" fn(*mut c_void, c_int, *mut c_int) -> c_int> =
                self.0.get("speex_echo_ctl").unwrap();
            let cancel: Symbol<unsafe extern "C" fn(*mut c_void, *const i16, *const i16, *mut i16)> =
                self.0.get("speex_echo_cancellation").unwrap();
            let destroy: Symbol<unsafe extern "C" fn(*mut c_void)> =
                self.0.get("speex_echo_state_destroy").unwrap();

            let state = init(frame as c_int, tail as c_int);
            control(state, SET_SAMPLING_RATE, &mut (rate_hz as c_int));
            for ((near, far), output) in
                near.chunks(frame).zip(far.chunks(frame)).zip(output.chunks_mut(frame))
            {
                cancel(state, near.as_ptr(), far.as_ptr(), output.as_mut_ptr());
            }
            destroy(state);
        }
        output[..primary.len()].iter().map(|&sample| f32::from(sample) / 32_768.0).collect()
    }
}
