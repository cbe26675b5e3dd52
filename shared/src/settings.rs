//! Flags with environment fallbacks, secrets with a `_FILE` form, and one-line errors about them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use secrecy::SecretString;

/// A mistake that waiting will not mend. Its text names the setting.
#[derive(Debug)]
pub struct BadSetting(pub String);

impl fmt::Display for BadSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadSetting {}

/// Returns early with a [`BadSetting`].
#[macro_export]
macro_rules! bad_setting {
    ($($text:tt)*) => { return Err($crate::settings::BadSetting(format!($($text)*)).into()) };
}

/// Declares the pair of flags through which a secret is given: as a value, or as a file.
#[macro_export]
macro_rules! secret_setting {
    ($name:ident, $flag:literal, $variable:literal, $help:literal) => {
        #[derive(clap::Args, Clone, Debug)]
        pub struct $name {
            #[arg(id = $flag, long = $flag, env = $variable, help = $help, value_name = "SECRET")]
            #[arg(hide_env_values = true, global = true, help_heading = "Settings")]
            value: Option<secrecy::SecretString>,
            #[arg(id = concat!($flag, "-file"), long = concat!($flag, "-file"), env = concat!($variable, "_FILE"))]
            #[arg(help = concat!("A file that holds ", $variable), value_name = "FILE")]
            #[arg(global = true, help_heading = "Settings")]
            file: Option<std::ffi::OsString>,
        }

        #[allow(dead_code, reason = "each setting uses some of these")]
        impl $name {
            pub fn file(&self) -> Option<&std::path::Path> {
                self.file.as_deref().filter(|path| !path.is_empty()).map(std::path::Path::new)
            }

            pub fn optional(&self) -> Result<Option<secrecy::SecretString>, $crate::settings::BadSetting> {
                $crate::settings::read_secret($variable, self.value.as_ref(), self.file())
            }

            pub fn required(&self) -> Result<secrecy::SecretString, $crate::settings::BadSetting> {
                let missing = concat!($variable, " is not set (nor is ", $variable, "_FILE)");
                self.optional()?.ok_or_else(|| $crate::settings::BadSetting(missing.into()))
            }
        }
    };
}

/// An empty value counts as unset, because that is what Compose passes for an unset variable.
pub fn read_secret(
    variable: &str,
    value: Option<&SecretString>,
    file: Option<&Path>,
) -> Result<Option<SecretString>, BadSetting> {
    use secrecy::ExposeSecret;
    let value = value.map(|value| value.expose_secret().trim()).filter(|value| !value.is_empty());
    match (value, file) {
        (Some(_), Some(_)) => bad_setting!("{variable} and {variable}_FILE are both set; keep one"),
        (Some(value), None) => Ok(Some(value.into())),
        (None, None) => {
            in_secrets_dir(variable).map_or(Ok(None), |file| read_secret(variable, None, Some(&file)))
        }
        (None, Some(path)) => match std::fs::read_to_string(path) {
            Err(error) => bad_setting!("{variable}_FILE: cannot read {}: {error}", path.display()),
            Ok(text) => match text.trim_start_matches('\u{feff}').trim() {
                "" => bad_setting!("{variable}_FILE: {} is empty", path.display()),
                secret => Ok(Some(secret.into())),
            },
        },
    }
}

/// The file named as the variable, if `BUSTIA_SECRETS_DIR` has one. That is how a mounted Secret looks, and it lets a
/// deployment give defaults that either form of the variable overrides.
fn in_secrets_dir(variable: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("BUSTIA_SECRETS_DIR").filter(|folder| !folder.is_empty())?;
    // One that cannot be looked at counts as there, so that the reason is reported.
    Some(Path::new(&folder).join(variable)).filter(|file| file.try_exists().unwrap_or(true))
}

/// Parses the command line. A bad value is reported under its variable's name too, which clap omits.
pub fn parse<T: clap::Parser>(command: clap::Command) -> T {
    command.try_get_matches().and_then(|matches| T::from_arg_matches(&matches)).unwrap_or_else(|error| {
        let is_about_a_value = matches!(error.kind(), ErrorKind::ValueValidation | ErrorKind::InvalidValue);
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let long = flag.trim_start_matches('-').split(' ').next();
        match variable_of(&T::command(), long).filter(|_| is_about_a_value) {
            Some(variable) => {
                let text = error.to_string();
                let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
                eprintln!("error: {variable}: {}", cause.split_whitespace().collect::<Vec<_>>().join(" "));
                std::process::exit(2)
            }
            None => error.exit(),
        }
    })
}

fn variable_of(command: &clap::Command, long: Option<&str>) -> Option<String> {
    let own = command.get_arguments().find(|arg| arg.get_long() == long).and_then(clap::Arg::get_env);
    own.map(|name| name.to_string_lossy().into_owned())
        .or_else(|| command.get_subcommands().find_map(|command| variable_of(command, long)))
}

/// Prints a failure on one line. A bad setting exits with 2, like a bad flag; anything else with 1.
pub fn exit_code(outcome: anyhow::Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(if error.is::<BadSetting>() { 2 } else { 1 })
    })
}
