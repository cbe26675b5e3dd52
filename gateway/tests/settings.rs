//! A missing or wrong setting stops start-up with one line that names it.

use std::process::Command;

#[test]
fn each_bad_setting_is_named_on_one_line() {
    let cases = [
        ("WHATSAPP_APP_SECRET", ""),
        ("WHATSAPP_APP_SECRET", ","),
        ("WHATSAPP_APP_SECRET_FILE", "/no/such/file"),
        ("WHATSAPP_VERIFY_TOKEN", ""),
        ("NATS_URL", ""),
        ("NATS_URL", "http://hunter2@127.0.0.1:1"),
        ("NATS_CA_FILE", "/no/such/file"),
        ("BUSTIA_LISTEN", "8080"),
        ("BUSTIA_OPS_LISTEN", "nowhere"),
        ("BUSTIA_NAMESPACE", "Two Words"),
        ("BUSTIA_STREAM_MAX_AGE", "soon"),
        ("BUSTIA_STREAM_MAX_BYTES", "12"),
        ("BUSTIA_LOG_FORMAT", "xml"),
    ];
    for (variable, value) in cases {
        let output = (Command::new(env!("CARGO_BIN_EXE_bustia-gateway")).env_clear())
            .envs([("WHATSAPP_APP_SECRET", "hunter2"), ("WHATSAPP_VERIFY_TOKEN", "hunter2")])
            .envs([
                ("NATS_URL", "nats://127.0.0.1:1"),
                ("BUSTIA_LISTEN", "127.0.0.1:0"),
                ("BUSTIA_LOG_LEVEL", "error"),
            ])
            .env(variable, value)
            .output()
            .unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), error.lines().count()), (Some(2), 1), "{variable}: {error}");
        assert!(error.contains(variable) && !error.contains("hunter2"), "{variable}: {error}");
    }
}
