//! The declaration of a setting, and of a group of them.

use crate::{Problems, Sources, Value};

/// A setting's name, default, kind of value and help.
#[derive(Debug, Clone, Copy)]
pub struct Declaration {
    /// The setting's name, as an environment variable, such as `AI_TIMEOUT`.
    pub name: &'static str,
    /// The setting's default value, if it has one, written as a user would write it.
    pub default: Option<&'static str>,
    /// Returns a description, for users, of the values that the setting accepts.
    pub kind: fn() -> String,
    /// Whether the setting is a secret, whose value must never be shown.
    pub secret: bool,
    /// The setting's help text for users, on one line.
    pub help: &'static str,
}

impl Declaration {
    /// Reads this setting. A bad value is recorded in `problems` and treated as unset, so that one start can report
    /// every mistake.
    #[doc(hidden)]
    pub fn read<T: Value>(&self, sources: &Sources, problems: &mut Problems) -> T {
        if let Some((text, origin)) = sources.get(self.name) {
            match T::parse(text) {
                Ok(value) => return value,
                Err(why) => problems.add(self.name, format!("{why} (from {origin})")),
            }
        }
        self.default
            .map_or_else(T::unset, |default| T::parse(default).ok())
            .expect("a setting has a valid default, or a type that can be unset")
    }
}

/// Settings that are read and documented together. Implemented by [`declare!`](crate::declare).
pub trait Group: Sized {
    /// The heading that the group is listed under.
    const TITLE: &'static str;
    /// The group's settings, in the order they are listed.
    const SETTINGS: &'static [Declaration];

    /// Reads every setting of the group. The result is only meaningful once [`Problems::check`] has passed.
    fn read(sources: &Sources, problems: &mut Problems) -> Self;
}

/// Declares a [`Group`]: a struct with one field for each setting.
///
/// A field's doc comment is the help that users read. A field with no `or "default"` must have a type that can be
/// unset, such as `Option` or `Vec`; [`Problems::require`] demands a value. `Default` gives every setting its default.
#[macro_export]
macro_rules! declare {
    (
        $(#[$meta:meta])*
        $vis:vis struct $group:ident: $title:literal {$(
            $(#[doc = $doc:literal])+
            $field_vis:vis $field:ident: $type:ty = $name:literal $(or $default:expr)?;
        )+}
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone)]
        #[allow(clippy::struct_excessive_bools, reason = "each is a switch of its own")]
        $vis struct $group {$(
            $(#[doc = $doc])+
            $field_vis $field: $type,
        )+}

        impl $crate::Group for $group {
            const TITLE: &'static str = $title;
            const SETTINGS: &'static [$crate::Declaration] = &[$($crate::Declaration {
                name: $name,
                default: $crate::declare!(@default $($default)?),
                kind: <$type as $crate::Value>::kind,
                secret: <$type as $crate::Value>::SECRET,
                help: concat!($($doc),+).trim_ascii(),
            }),+];

            fn read(sources: &$crate::Sources, problems: &mut $crate::Problems) -> Self {
                let [$($field),+] = <Self as $crate::Group>::SETTINGS else {
                    unreachable!("each field has one declaration")
                };
                Self { $($field: $field.read(sources, problems)),+ }
            }
        }

        impl Default for $group {
            fn default() -> Self {
                <Self as $crate::Group>::read(&Default::default(), &mut Default::default())
            }
        }
    };
    (@default) => { None };
    (@default $default:expr) => { Some($default) };
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::{Cap, Group, Origin, Problems, Secret, Sources};

    declare! {
        struct Sample: "Sample" {
            /// How long to wait, at most.
            wait: Duration = "WAIT" or "5m";
            /// How many.
            calls: Cap = "CALLS" or "6";
            /// A key.
            key: Option<Secret> = "KEY";
        }
    }

    #[test]
    fn help_is_the_doc_comment_on_one_line() {
        assert_eq!(Sample::SETTINGS[0].help, "How long to wait, at most.");
    }

    #[test]
    fn the_first_source_with_a_non_empty_value_wins() {
        let sources = Sources::default()
            .then(Origin::Environment, [("WAIT", " "), ("CALLS", "2")])
            .then(Origin::File("a.env".into()), [("WAIT", "7"), ("CALLS", "3")]);
        let sample = Sample::read(&sources, &mut Problems::default());
        assert_eq!((sample.wait, sample.calls), (Duration::from_secs(7), Cap::at(2)));
    }

    #[test]
    fn one_message_names_every_mistake_once() {
        let sources =
            Sources::default().then(Origin::Environment, [("WAIT", "soon"), ("CALLS", "-1")]);
        let mut problems = Problems::default();
        let sample = Sample::read(&sources, &mut problems);
        problems.require("KEY", sample.key);
        problems.add("WAIT", "a consequence of the first mistake");
        assert_eq!(
            problems.check().unwrap_err().to_string(),
            "these settings need fixing:\n  \
             WAIT: `soon` is not a duration such as 30s or 5m (from the environment)\n  \
             CALLS: `-1` is not a whole number, 0 for no cap (from the environment)\n  \
             KEY: is required"
        );
    }
}
