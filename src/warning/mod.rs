//! Trouble that does not stop the work, in words.

mod fault;
mod file;

pub(crate) use fault::name as input_name;

/// Something the user should know, and what to change.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Warning {
    /// A stable name for scripts, in snake case.
    pub kind: &'static str,
    /// The cause and the cure, for people.
    pub message: String,
}

impl Warning {
    pub(crate) fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}
