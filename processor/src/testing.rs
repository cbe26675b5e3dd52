//! What this crate's tests start from. The processor, the API and the commands run in this process, on a database
//! that is cloned for each test. Webhooks go straight into the stream, as a gateway would put them there.

use std::cell::RefCell;
use std::io::Write;

use bustia_devkit::stack::hosted::{Invocation, Program};
use bustia_devkit::stack::process::Ran;
use bustia_devkit::stack::tenant::Tenant;
pub use bustia_devkit::testing::prelude::*;
use bustia_shared::settings::BadSetting;
use clap::{Command, CommandFactory, FromArgMatches};

use crate::Cli;

pub type Stack = Tenant<Processor>;
pub type System = bustia_devkit::testing::System<Stack>;
pub type Sender = bustia_devkit::testing::Sender<Stack>;

const MAIN_THREADS_STACK: usize = 8 << 20;

pub struct Processor;

impl Program for Processor {
    fn run(invocation: Invocation) -> Ran {
        tracing_subscriber::fmt().with_test_writer().try_init().ok();
        let command = std::thread::Builder::new()
            .stack_size(MAIN_THREADS_STACK)
            .spawn(move || (execute(&invocation), PRINTED.take()));
        let (outcome, printed) = command.unwrap().join().unwrap();
        let stdout = String::from_utf8_lossy(&printed).into_owned();
        let (code, stderr) = match outcome {
            Ok(is_well) => (i32::from(!is_well), String::new()),
            Err(error) if error.is::<BadSetting>() || error.is::<clap::Error>() => (2, format!("{error:#}")),
            Err(error) => (1, format!("{error:#}")),
        };
        Ran { code: Some(code), stdout, stderr }
    }
}

fn execute(invocation: &Invocation) -> anyhow::Result<bool> {
    let command = with_environment(Cli::command(), invocation).no_binary_name(true);
    let cli = Cli::from_arg_matches(&command.try_get_matches_from(&invocation.arguments)?)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    runtime.block_on(cli.execute(|| Box::new(Printed), || Ok(invocation.stop.clone())))
}

/// Tests share this process's variables, so each one's own become the defaults of its flags.
fn with_environment(command: Command, invocation: &Invocation) -> Command {
    let set = |flag: clap::Arg| {
        let value = flag.get_env().and_then(|variable| invocation.env.get(variable.to_str()?));
        match value {
            Some(value) => flag.env(None).default_value(&*value.clone().leak()),
            None => flag.env(None),
        }
    };
    command.mut_args(set).mut_subcommands(|command| with_environment(command, invocation))
}

thread_local! {
    /// Each command has a thread to itself.
    static PRINTED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

struct Printed;

impl Write for Printed {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        PRINTED.with_borrow_mut(|printed| printed.write(bytes))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
