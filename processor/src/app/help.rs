//! Each command's help shows its own flags and an example. The settings that all share are listed once, at the top.

use clap::{Arg, Command};

const EXAMPLES: &[&str] = &[
    "status",
    "alarms ack template_paused",
    "meta check",
    "meta connect",
    "replay --since 2h --dry-run",
    "take-over --yes",
    "dead-letters list --limit 10",
    "dead-letters show 12",
    "dead-letters retry --all",
    "dead-letters discard 12 13",
    "stream --replicas 3",
    "archive verify",
    "archive forget",
    "migrate",
    "import leads.csv --region ES --dry-run",
    "merge 1780306200904113 1780306200904250",
    "split 1780306200904113 --phone +34612345678",
    "serve",
    "watch",
    "tokens add reports --scopes read",
    "tokens list",
    "tokens revoke reports",
    "destinations list",
    "destinations add bot https://bot.example.com/events --types turn.ready",
    "destinations rotate bot --overlap 1h",
    "destinations test bot",
    "destinations remove bot",
    "events list --destination bot",
    "events retry --destination bot",
    "events discard --destination bot",
    "sends list --state failed",
    "sends cancel --callback-data spring-offer",
    "media list --state failed",
    "media retry --all",
    "export --phone +34612345678",
    "erase --phone +34612345678",
    "healthcheck",
];

pub fn shortened(mut program: Command) -> Command {
    // This is what copies the shared settings into every command.
    program.build();
    let program = program.mut_args(|flag| {
        if is_shared(&flag) { flag.help_heading("Settings of every command") } else { flag }
    });
    program.mut_subcommands(|command| shorten(command, ""))
}

fn is_shared(flag: &Arg) -> bool {
    flag.is_global_set() && flag.get_env().is_some()
}

fn shorten(command: Command, parents: &str) -> Command {
    let path = format!("{parents}{} ", command.get_name());
    let command = command.mut_args(|flag| if is_shared(&flag) { flag.hide(true) } else { flag });
    let Some(example) = EXAMPLES.iter().find(|example| format!("{example} ").starts_with(&path)) else {
        return command;
    };
    command
        .after_help(format!("Example:\n  bustia-processor {example}\n\nShared settings, such as DATABASE_URL, are in `bustia-processor --help`."))
        .mut_subcommands(|command| shorten(command, &path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::Cli;

    fn faults(command: &mut Command) -> Vec<String> {
        let (name, help) = (command.get_name().to_owned(), command.render_long_help().to_string());
        let unexplained = command.get_arguments().filter(|flag| flag.get_help().is_none());
        let mut found: Vec<_> =
            unexplained.map(|flag| format!("{name}: {} has no text", flag.get_id())).collect();
        if !help.contains("Example:") || help.contains("--database-url") {
            found.push(format!("{name}: {help}"));
        }
        found.extend(
            command.get_subcommands_mut().filter(|command| command.get_name() != "help").flat_map(faults),
        );
        found
    }

    #[test]
    fn every_command_explains_its_own_flags_and_has_an_example_that_parses() {
        let mut program = Cli::command_line();
        let commands = program.get_subcommands_mut().filter(|command| command.get_name() != "help");
        assert_eq!(commands.flat_map(faults).collect::<Vec<_>>(), [""; 0]);
        assert!(program.render_help().to_string().contains("--database-url"));
        for example in EXAMPLES {
            let line = format!("bustia-processor {example} --database-url postgres://");
            Cli::command_line().try_get_matches_from(line.split(' ')).unwrap();
        }
    }
}
