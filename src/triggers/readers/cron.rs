//! Reads a schedule.

use async_trait::async_trait;
use jiff::Timestamp;

use crate::{
    model::trigger::{TriggerReading, cron::CronSchedule},
    triggers::{
        error::{Result, TriggerError},
        reader::TriggerReader,
    },
};

pub struct CronReader {
    schedule: CronSchedule,
    /// With when it ends. The search for a rare date is not worth repeating every second.
    current: Option<(Result<TriggerReading>, Timestamp)>,
}

impl CronReader {
    pub fn new(schedule: CronSchedule) -> Self {
        Self {
            schedule,
            current: None,
        }
    }
}

#[async_trait]
impl TriggerReader for CronReader {
    async fn read(&mut self) -> Result<TriggerReading> {
        let now = Timestamp::now();
        self.current.take_if(|(_, until)| now >= *until);
        let never = (
            Err(TriggerError::Other(
                "its start or end expression never matches a date",
            )),
            Timestamp::MAX,
        );
        (self.current)
            .get_or_insert_with(|| {
                self.schedule
                    .reading_at(now)
                    .map_or(never, |(it, until)| (Ok(it), until))
            })
            .0
    }
}
