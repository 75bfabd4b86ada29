//! Rebuilds a Lambda's handler when its settings change, so that a rotated secret or a pause needs no deployment.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::Function;

/// How long a Lambda function uses its settings before an invocation reads them again.
const MAX_AGE: Duration = Duration::from_mins(1);
/// How long a Lambda function uses its settings before it reads them again, until `nitless setup` has run. It is not
/// zero, because anybody can cause an invocation.
const MAX_AGE_BEFORE_SETUP: Duration = Duration::from_secs(1);

/// A handler of type `T`, which `build` makes again whenever the settings have changed and are valid.
pub struct ReloadingHandler<T, B> {
    build: B,
    current: Mutex<Current<T>>,
}

struct Current<T> {
    function: Function,
    /// When the settings were read. This is the wall clock, because the monotonic one may stop while Lambda is frozen.
    read_at: Timestamp,
    handler: Arc<T>,
}

impl<T, B, F> ReloadingHandler<T, B>
where
    B: Fn(Function) -> F,
    F: Future<Output = anyhow::Result<T>>,
{
    pub async fn start(function: Function, build: B) -> anyhow::Result<Self> {
        let handler = Arc::new(build(function.clone()).await?);
        Ok(Self {
            build,
            current: Mutex::new(Current { function, read_at: Timestamp::now(), handler }),
        })
    }

    /// Returns the handler for a Lambda invocation, rebuilt first if the settings are due for a new read and have
    /// changed. If they cannot be read or are invalid, the earlier handler is kept.
    pub async fn get(&self) -> Arc<T> {
        self.get_within(|_| MAX_AGE).await
    }

    /// Returns the handler for a Lambda invocation, as [`Self::get`] does. While `is_set_up` is false for it, the
    /// settings are read much more often, so that `nitless setup` takes effect at once.
    pub async fn get_once_set_up(&self, is_set_up: impl FnOnce(&T) -> bool) -> Arc<T> {
        self.get_within(|it| if is_set_up(it) { MAX_AGE } else { MAX_AGE_BEFORE_SETUP }).await
    }

    /// Reads the settings now, so that `nitless doctor` tests a setting that the operator has just changed.
    pub async fn reload(&self) {
        self.get_within(|_| Duration::ZERO).await;
    }

    async fn get_within(&self, max_age: impl FnOnce(&T) -> Duration) -> Arc<T> {
        let mut current = self.current.lock().await;
        let max_age = max_age(&current.handler);
        if current.read_at + max_age <= Timestamp::now() {
            current.read_at = Timestamp::now();
            if let Err(error) = self.refresh(&mut current).await {
                tracing::error!("the earlier settings stay in force: {error:#}");
            }
        }
        Arc::clone(&current.handler)
    }

    async fn refresh(&self, current: &mut Current<T>) -> anyhow::Result<()> {
        let function = Function::read(current.function.config.clone()).await?;
        if function.sources != current.function.sources {
            current.handler = Arc::new((self.build)(function.clone()).await?);
            current.function = function;
            tracing::info!("changed settings are in force");
        }
        Ok(())
    }
}
