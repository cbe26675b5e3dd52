//! A missing or wrong setting stops start-up with one line that names it.

use std::process::Command;

#[test]
fn each_bad_setting_is_named_on_one_line() {
    let cases: [(&[&str], _, _); 13] = [
        (&[], "DATABASE_URL", ""),
        (&[], "DATABASE_URL", "mysql://me:hunter2@127.0.0.1:1/crm"),
        (&[], "DATABASE_URL", "postgres://me:hunter2@127.0.0.1:1/crm?sslmode=maybe"),
        (
            &[],
            "DATABASE_URL",
            "postgres://me:hunter2@127.0.0.1:1/crm?sslmode=verify-ca&sslrootcert=/no/such/file",
        ),
        (&[], "NATS_URL", ""),
        (&[], "BUSTIA_RETENTION", "forever"),
        (&[], "BUSTIA_ALERT_URL", "hunter2"),
        (&[], "BUSTIA_MEDIA_STORE", "ftp://files"),
        (&[], "BUSTIA_SEND_RATE", "fast"),
        (&[], "BUSTIA_EVENT_RETRY_WAITS", "5s,later"),
        (&["serve"], "BUSTIA_API_TOKEN", ""),
        (&["status"], "BUSTIA_ALARM_SILENCE", "0s"),
        (&["healthcheck"], "BUSTIA_OPS_LISTEN", ""),
    ];
    for (arguments, variable, value) in cases {
        let output = (Command::new(env!("CARGO_BIN_EXE_bustia-processor")).env_clear().args(arguments))
            .envs([
                ("NATS_URL", "nats://127.0.0.1:1"),
                ("DATABASE_URL", "postgres://me:hunter2@127.0.0.1:1/crm"),
            ])
            .env(variable, value)
            .output()
            .unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), error.lines().count()), (Some(2), 1), "{variable}: {error}");
        assert!(error.contains(variable) && !error.contains("hunter2"), "{variable}: {error}");
    }
}
