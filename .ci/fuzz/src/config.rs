//! Any text as a config. One that loads must give settings.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(config) = unhum::Config::parse(text, "fuzz.toml") {
        config.settings().unwrap();
    }
});
