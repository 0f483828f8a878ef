//! Values are kept as text in the one spelling that Kafka would echo. This file checks text and reads it back.

use std::collections::HashSet;

use crate::problem::quoted_value;
use crate::table::Row;

/// The longest value, in bytes: the most that every version of DescribeConfigs can carry.
pub(crate) const MAX_VALUE_BYTES: usize = i16::MAX as usize;

/// Kafka's config types. `kind as i8` is the code in DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum Kind {
    Unknown = 0,
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Class = 8,
}

/// What a value, or each item of a list, may be within its type.
#[derive(Clone, Copy)]
pub(crate) enum Valid {
    Any,
    Range(i64, i64),
    OneOf(&'static [&'static str]),
    /// What is allowed, in words, and a function that gives the usual spelling of what is.
    Custom(&'static str, fn(&str) -> Option<&str>),
}

/// Files and variables are forgiven their letter case. Clients are held to it, as Kafka holds them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Case {
    Any,
    Exact,
}

impl Row {
    /// The usual spelling of `text`, or a message that says what `name` allows.
    pub(crate) fn parse(&self, name: &str, text: &str, case: Case) -> Result<String, String> {
        if text.len() > MAX_VALUE_BYTES {
            return Err(format!("The value of {name} has {} bytes: the limit is {MAX_VALUE_BYTES}", text.len()));
        }
        self.canonical(text.trim(), case).ok_or_else(|| {
            format!("Invalid value {} for {name}: it must be {}", quoted_value(text.trim()), self.allowed())
        })
    }

    fn canonical(&self, text: &str, case: Case) -> Option<String> {
        let (min, max) = self.range();
        match self.kind {
            Kind::Boolean => text.to_ascii_lowercase().parse::<bool>().ok().map(|flag| flag.to_string()),
            Kind::Short | Kind::Int | Kind::Long => {
                let number = text.parse().ok().filter(|number| (min..=max).contains(number))?;
                self.word(&number.to_string(), case).map(str::to_owned)
            }
            Kind::Double => {
                let within =
                    |number: &f64| matches!(self.valid, Valid::Any) || (min as f64..=max as f64).contains(number);
                text.parse().ok().filter(|number: &f64| number.is_finite()).filter(within).map(java_double)
            }
            Kind::List => {
                let word = |item| self.word(item, case).filter(|item| !item.is_empty());
                Some(join_distinct(items(text).map(word).collect::<Option<Vec<_>>>()?))
            }
            Kind::String | Kind::Class | Kind::Unknown => self.word(text, case).map(str::to_owned),
        }
    }

    fn word<'a>(&self, text: &'a str, case: Case) -> Option<&'a str> {
        match self.valid {
            Valid::Any | Valid::Range(..) => Some(text),
            Valid::OneOf(words) => {
                words.iter().copied().find(|word| *word == text || case == Case::Any && word.eq_ignore_ascii_case(text))
            }
            Valid::Custom(_, usual) => usual(text),
        }
    }

    fn type_range(&self) -> (i64, i64) {
        match self.kind {
            Kind::Short => (i16::MIN.into(), i16::MAX.into()),
            Kind::Int => (i32::MIN.into(), i32::MAX.into()),
            _ => (i64::MIN, i64::MAX),
        }
    }

    fn range(&self) -> (i64, i64) {
        let (lowest, highest) = self.type_range();
        match self.valid {
            Valid::Range(min, max) => (min.max(lowest), max.min(highest)),
            _ => (lowest, highest),
        }
    }

    /// What is allowed, to follow "it must be".
    pub(crate) fn allowed(&self) -> String {
        let (min, max) = self.range();
        match (self.kind, self.valid) {
            (Kind::Boolean, _) => "true or false".to_owned(),
            (Kind::List, Valid::OneOf(words)) => format!("a list out of {}", words.join(", ")),
            (Kind::List, Valid::Custom(words, _)) => format!("a list out of {words}"),
            (Kind::List, _) => "a comma-separated list with no empty item".to_owned(),
            (_, Valid::OneOf(words)) => format!("one of {}", words.join(", ")),
            (_, Valid::Custom(words, _)) => words.to_owned(),
            (Kind::Double, Valid::Any) => "a number".to_owned(),
            (Kind::Double, _) => format!("a number from {min} to {max}"),
            (Kind::Long, Valid::Any) => "a whole number".to_owned(),
            (Kind::Long, _) if max == i64::MAX => format!("a whole number, at least {min}"),
            (Kind::Short | Kind::Int | Kind::Long, _) => format!("a whole number from {min} to {max}"),
            _ => "text".to_owned(),
        }
    }
}

/// The items of a comma-separated list. Blank text has none.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    (!list.trim().is_empty()).then(|| list.split(',').map(str::trim)).into_iter().flatten()
}

pub(crate) fn join_distinct<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(*item)).collect::<Vec<_>>().join(",")
}

/// As Java prints it. Tools that compare configs as text would otherwise see a change that is not there.
fn java_double(number: f64) -> String {
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

/// A Rust type that a setting can be read as.
pub trait Typed: Sized {
    const KIND: Kind;
    /// `None` if the text is not of this type, or is absent and the type needs it.
    fn read(text: Option<&str>) -> Option<Self>;
}

macro_rules! typed {
    ($($type:ty => $kind:ident),*) => {$(
        impl Typed for $type {
            const KIND: Kind = Kind::$kind;
            fn read(text: Option<&str>) -> Option<Self> {
                text?.parse().ok()
            }
        }
    )*};
}
typed!(bool => Boolean, String => String, i16 => Short, i32 => Int, i64 => Long, f64 => Double);

impl Typed for Vec<String> {
    const KIND: Kind = Kind::List;
    fn read(text: Option<&str>) -> Option<Self> {
        Some(items(text.unwrap_or_default()).map(str::to_owned).collect())
    }
}

impl<T: Typed> Typed for Option<T> {
    const KIND: Kind = T::KIND;
    fn read(text: Option<&str>) -> Option<Self> {
        if text.is_some() { T::read(text).map(Some) } else { Some(None) }
    }
}
