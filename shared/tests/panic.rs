//! A task that panics ends the process. The test runs itself again as the process that panics.

const AS_SERVICE: &str = "RUN_AS_A_SERVICE_THAT_PANICS";

#[tokio::test]
async fn a_task_that_panics_ends_the_process() {
    if std::env::var_os(AS_SERVICE).is_some() {
        bustia_shared::shutdown::exit_on_panic();
        tokio::spawn(async { panic!("in a task whose failure is ignored") }).await.ok();
        std::process::exit(0);
    }
    let service = std::process::Command::new(std::env::current_exe().unwrap()).env(AS_SERVICE, "1").output();
    assert_eq!(service.unwrap().status.code(), Some(101));
}
