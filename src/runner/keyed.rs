//! One supervised task for each key, such as a node or an `Autoscaler`.

use std::{
    collections::HashMap,
    fmt::{self, Display},
    hash::Hash,
    time::Duration,
};

use futures::{FutureExt, future::select};
use tokio::{sync::watch, time::sleep};

use super::supervisor::Runner;
use crate::model::{Name, Uid};

/// Tells an object from a later one of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectKey {
    /// Empty for a cluster-scoped object.
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
}

impl Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{separator}{}", self.namespace, self.name)
    }
}

/// Each task follows an input of its own. It is cancelled when its key is removed, or this dropped.
pub struct KeyedTasks<K, V> {
    runner: Runner,
    name: &'static str,
    grace_period: Duration,
    inputs: HashMap<K, watch::Sender<V>>,
}

impl<K, V> KeyedTasks<K, V>
where
    K: Clone + Eq + Hash + Display + Send + 'static,
    V: PartialEq + Send + Sync + 'static,
{
    pub fn new(runner: &Runner, name: &'static str) -> Self {
        runner.panic_counter(name);
        Self {
            runner: runner.clone(),
            name,
            grace_period: Duration::ZERO,
            inputs: HashMap::new(),
        }
    }

    /// Gives a removed task time to end by itself, once it sees that its input is closed.
    #[must_use]
    pub fn with_grace_period(self, grace_period: Duration) -> Self {
        Self {
            grace_period,
            ..self
        }
    }

    pub fn input(&self, key: &K) -> Option<watch::Ref<'_, V>> {
        let running = self.inputs.get(key).filter(|it| !it.is_closed());
        running.map(watch::Sender::borrow)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K) -> bool) {
        self.inputs.retain(|key, _| keep(key));
    }

    /// Sends `input` to the key's task if it differs from the last. Gives it back if there is no task.
    pub fn update(&self, key: &K, input: V) -> Result<(), V> {
        let Some(sender) = self.inputs.get(key).filter(|it| !it.is_closed()) else {
            return Err(input);
        };
        if *sender.borrow() != input {
            sender.send_replace(input);
        }
        Ok(())
    }

    /// Updates the key's task, or else starts one with `run`.
    /// After a panic, `run` is called again.
    pub fn upsert<F>(
        &mut self,
        key: K,
        input: V,
        mut run: impl FnMut(watch::Receiver<V>) -> F + Send + 'static,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let Err(input) = self.update(&key, input) else {
            return;
        };
        let (sender, mut receiver) = watch::channel(input);
        let (own, grace_period) = (receiver.clone(), self.grace_period);
        // Boxed, or the task would hold room for it twice.
        let task =
            (self.runner).supervise(self.name, key.clone(), move || Box::pin(run(own.clone())));
        let removed = async move {
            while receiver.changed().await.is_ok() {}
            if !grace_period.is_zero() {
                sleep(grace_period).await;
            }
        };
        tokio::spawn(select(Box::pin(removed), Box::pin(task)).map(drop));
        self.inputs.insert(key, sender);
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_panic_costs_one_key_which_starts_again_and_a_removed_key_stops() {
        let (runner, (started, mut starts)) = (Runner::default(), mpsc::unbounded_channel());
        let mut tasks = KeyedTasks::new(&runner, "test");
        for key in ["sound", "broken"] {
            let started = started.clone();
            tasks.upsert(
                key,
                key == "broken",
                move |mut is_broken: watch::Receiver<bool>| {
                    started.send(key).unwrap();
                    async move {
                        assert!(!*is_broken.borrow_and_update(), "a bug");
                        std::future::pending::<()>().await;
                    }
                },
            );
        }
        for expected in ["sound", "broken", "broken", "broken"] {
            assert_eq!(starts.recv().await, Some(expected));
        }
        assert_eq!(runner.panic_counter("test").get(), 3);

        drop(started);
        tasks.retain(|_| false);
        assert_eq!(starts.recv().await, None);
    }
}
