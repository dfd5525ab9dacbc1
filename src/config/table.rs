//! What a key is, and the macro that makes a struct and its table of keys from one list.

use std::{ffi::OsStr, path::PathBuf};

use super::value::{self, Channel, Parsed};

/// One key of a config file, which is also a flag.
pub(crate) struct Key<T> {
    pub name: &'static str,
    pub read: fn(&mut T, Given) -> Parsed<()>,
    #[cfg(feature = "cli")]
    pub usage: super::usage::Usage<T>,
}

/// A value as a flag or a config file gives it.
#[derive(Clone, Copy)]
pub(crate) enum Given<'a> {
    Text(&'a OsStr),
    List(&'a [String]),
}

pub(super) const NOT_SINGLE: &str = "this key takes a single number, word or switch";

impl Given<'_> {
    pub fn one<T>(self, parse: fn(&str) -> Parsed<T>) -> Parsed<T> {
        match self {
            Self::Text(text) => parse(text.to_str().ok_or("it is not UTF-8")?),
            Self::List(_) => Err(NOT_SINGLE.into()),
        }
    }

    /// `parse` is for a list that is given as one text.
    pub fn channels(self, parse: fn(&str) -> Parsed<Vec<Channel>>) -> Parsed<Vec<Channel>> {
        match self {
            Self::Text(_) => self.one(parse),
            Self::List([]) => Err("name at least one channel, or remove the key".into()),
            Self::List(entries) => entries.iter().map(|entry| value::channel(entry)).collect(),
        }
    }

    pub fn path(self) -> Parsed<PathBuf> {
        match self {
            Self::Text(text) if text.to_str().is_none() => Ok(text.into()),
            _ => self.one(value::name).map(PathBuf::from),
        }
    }
}

/// Declares a struct with an optional field for each row, its `KEYS`, and `overlaid`. A row is
///
/// ```text
/// /// The field's doc, which is also the flag's help.
/// field: Type = how `Given` reads it, the flag's `Form` on which commands, the key's `Effect`;
/// ```
macro_rules! keys {
    (
        $(#[doc = $about:literal])+
        pub struct $table:ident {
            $(
                $(#[doc = $doc:literal])+
                $field:ident $(as $key:literal)?: $type:ty = $read:ident($($parser:path)?),
                $form:ident $(($value_name:literal))? on $commands:ident, $effect:ident;
            )+
        }
        $(and { $($beside:tt)+ })?
    ) => {
        $(#[doc = $about])+
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $table {
            $($(#[doc = $doc])+ pub $field: Option<$type>,)+
            $($($beside)+)?
        }

        impl $table {
            pub(crate) const KEYS: &[$crate::config::table::Key<Self>] = &[$($crate::config::table::Key {
                name: [$($key,)? stringify!($field)][0],
                read: |table, given| given.$read($($parser)?).map(|value| table.$field = Some(value)),
                #[cfg(feature = "cli")]
                usage: $crate::config::usage::Usage {
                    help: concat!($($doc),+),
                    form: $crate::config::usage::Form::$form $(($value_name))?,
                    commands: $crate::config::usage::$commands,
                    effect: $crate::config::usage::Effect::$effect,
                    value: |table| serde_json::to_value(&table.$field).unwrap_or_default(),
                },
            }),+];

            /// With every key that `top` gives replaced.
            pub(super) fn overlaid(mut self, top: &Self) -> Self {
                $(self.$field = top.$field.clone().or(self.$field);)+
                self
            }
        }
    };
}
pub(super) use keys;
