//! Synthetic signals.
