use std::process::Command;

use bustia_devkit::stack::process::{self, Process};
use bustia_devkit::stack::{ports, programs};

use crate::system::*;

#[tokio::test]
async fn up_shows_a_conversation_leaves_no_process_and_finds_its_data_again() -> Outcome {
    let home = tempfile::tempdir()?;
    let devkit = |arguments: &[&str]| {
        let mut command = Command::new(programs::built().unwrap().join("bustia-devkit"));
        command.args(arguments).arg("--data").arg(home.path().join("data"));
        command
    };
    for run in ["first", "second"] {
        let command = devkit(&["up", "--port", &ports::free_three().to_string()]);
        let mut up = Process::spawn(command, home.path().join(run), Signal::SIGINT)?;
        up.logs("Ctrl-C stops").await?;
        assert!(
            up.log().contains("| read ")
                && up.log().contains("| Yes, until noon.")
                && up.log().contains("Webhook URL"),
            "{}",
            up.log()
        );
        assert_eq!(up.log().matches("| Yes, until noon.").count(), 1);
        assert_eq!(up.log().contains("Sent by hand"), run == "second");
        process::run(devkit(&["send", "Sent by hand"])).await?.succeeded()?;

        assert!(up.end(Signal::SIGINT).await?.success());
        let working_dirs = std::fs::read_dir("/proc")?
            .flatten()
            .filter_map(|process| process.path().join("cwd").read_link().ok());
        assert_eq!(working_dirs.filter(|dir| dir.starts_with(home.path())).count(), 0);
    }
    Ok(())
}
