//! Reading a TOML file, with errors that point to the line.

use std::{fs::File, io::Read, ops::Range, path::Path};

use toml_edit::{Document, Item, TableLike, Value};
use unhum_core::{Error, Result, limits};

use super::{
    Config, LiveConfig,
    table::{Given, Key, NOT_SINGLE},
    value,
    value::Parsed,
};

/// What is wrong, and at which bytes of the text.
struct Mistake {
    span: Option<Range<usize>>,
    message: String,
}

impl Config {
    /// Reads a TOML file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&read_text(path.as_ref())?, path)
    }

    /// Reads TOML text. `origin` names it in errors.
    pub fn parse(text: &str, origin: impl AsRef<Path>) -> Result<Self> {
        from_text(text).map_err(|mistake| located(&mistake, text, origin.as_ref()))
    }
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read =
        File::open(path).and_then(|file| file.take(limits::CONFIG_BYTES + 1).read_to_string(&mut text));
    let cause = match read {
        Ok(bytes) if bytes as u64 <= limits::CONFIG_BYTES => return Ok(text),
        Ok(_) => "it is over 1 MiB".into(),
        Err(error) => error.to_string(),
    };
    Err(Error::Usage(format!(
        "cannot read the config {}: {cause}; it must be a TOML file saved as UTF-8",
        path.display()
    )))
}

#[cfg(feature = "cli")]
pub(super) fn document<'a>(text: &'a str, origin: &Path) -> Result<Document<&'a str>> {
    syntax(text).map_err(|mistake| located(&mistake, text, origin))
}

fn syntax(text: &str) -> std::result::Result<Document<&str>, Mistake> {
    Document::parse(text).map_err(|error| Mistake {
        span: error.span(),
        message: format!(
            "{}; write `key = value`, with text in straight quotes and numbers with a decimal point",
            error.message().trim_end()
        ),
    })
}

fn from_text(text: &str) -> std::result::Result<Config, Mistake> {
    let document = syntax(text)?;
    let top = document.as_table();
    let mut config = Config::default();
    for (key, item) in top {
        if key != "live" {
            set(&mut config, Config::KEYS, key, item).map_err(at(top, key))?;
            continue;
        }
        let live =
            item.as_table_like().ok_or("`live` is a table: write [live]".into()).map_err(at(top, key))?;
        for (key, item) in live.iter() {
            set(&mut config.live, LiveConfig::KEYS, key, item).map_err(at(live, key))?;
        }
    }
    config.unchecked_settings().objection().map_err(at(top, "step"))?;
    if config.no_reference == Some(true) && !config.references().is_empty() {
        return Err(at(top, "no_reference")(
            "`no_reference` contradicts `reference_channel`; remove one".into(),
        ));
    }
    if let Some(mut only) = config.reference_channels.take_if(|channels| channels.len() == 1) {
        config.reference_channel = only.pop();
    }
    Ok(config)
}

fn set<T>(target: &mut T, keys: &[Key<T>], key: &str, item: &Item) -> Parsed<()> {
    if let Some(Key { read, .. }) = keys.iter().find(|known| known.name == key) {
        return match item.as_array() {
            Some(list) => {
                read(target, Given::List(&list.iter().map(Some).map(as_text).collect::<Parsed<Vec<_>>>()?))
            }
            None => read(target, Given::Text(as_text(item.as_value())?.as_ref())),
        };
    }
    let (top, live) = (names(Config::KEYS), names(LiveConfig::KEYS));
    Err(if live.contains(&key) {
        format!("`{key}` belongs in the [live] table; move it below a line that says [live]")
    } else if top.contains(&key) {
        format!("`{key}` does not belong in the [live] table; move it above the line that says [live]")
    } else if item.is_table_like() {
        value::unknown("table", key, &["live"])
    } else {
        value::unknown("key", key, &[top, live].concat())
    })
}

fn names<T>(keys: &[Key<T>]) -> Vec<&'static str> {
    keys.iter().map(|key| key.name).collect()
}

fn at<'a>(table: &'a dyn TableLike, key: &'a str) -> impl FnOnce(String) -> Mistake + 'a {
    move |message| Mistake { span: table.key(key).and_then(toml_edit::Key::span), message }
}

fn located(mistake: &Mistake, text: &str, origin: &Path) -> Error {
    let offset = mistake.span.as_ref().map_or(0, |span| span.start);
    let index = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    // A pasted no-break space looks like any other unless it is spelt out.
    let visible = |character: char| match character {
        ' ' | '\t' => character.to_string(),
        _ if character.is_whitespace() || character.is_control() => character.escape_default().to_string(),
        _ => character.to_string(),
    };
    let line: String = text.lines().nth(index).unwrap_or_default().chars().take(100).map(visible).collect();
    Error::Usage(format!("{}, line {}: {}\n    {line}", origin.display(), index + 1, mistake.message))
}

/// The value as it would be typed after a flag.
fn as_text(value: Option<&Value>) -> Parsed<String> {
    match value {
        Some(Value::String(text)) => Ok(text.value().clone()),
        Some(Value::Integer(number)) => Ok(number.value().to_string()),
        // With its point kept, so that `taps = 1.024` is never taken for a whole number, nor `1.000` for 1.
        Some(Value::Float(number)) => Ok(format!("{:?}", number.value())),
        Some(Value::Boolean(switch)) => Ok(switch.value().to_string()),
        _ => Err(NOT_SINGLE.into()),
    }
}
