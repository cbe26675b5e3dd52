//! The two ways in which a service ends: on a signal, between units of work; and on a panic, at once.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Tokio and actix would carry on without the task, and the service would look well while doing less.
pub fn exit_on_panic() {
    const RUSTS_CODE_FOR_A_PANIC: i32 = 101;
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(RUSTS_CODE_FOR_A_PANIC);
    }));
}

/// Turns SIGTERM and Ctrl-C into a token that each loop checks.
pub fn on_signal() -> std::io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let token = CancellationToken::new();
    let trigger = token.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping once the work in hand is done");
        trigger.cancel();
    });
    Ok(token)
}
