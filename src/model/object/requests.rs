//! A pod's requests, as the HPA counts them.

use crate::model::{Milli, Name, scaling::Resource};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requests {
    /// Regular containers and sidecars.
    pub containers: Vec<(Name, Request)>,
    /// From the pod's own `spec.resources`.
    pub pod: Request,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub cpu: Option<Milli>,
    pub memory: Option<Milli>,
}

impl Request {
    fn of(self, resource: Resource) -> Option<Milli> {
        match resource {
            Resource::Cpu => self.cpu,
            Resource::Memory => self.memory,
        }
    }
}

impl Requests {
    /// The request of one container or of the whole pod. The error is a container that has none.
    pub fn total<'a>(
        &'a self,
        resource: Resource,
        only: Option<&'a str>,
    ) -> Result<Milli, &'a str> {
        if let (Some(request), None) = (self.pod.of(resource), only) {
            return Ok(request);
        }
        let wanted = self
            .containers
            .iter()
            .filter(|(name, _)| only.is_none_or(|only| **name == *only));
        let requests = wanted.map(|(name, request)| request.of(resource).ok_or(&**name));
        requests
            .reduce(|sum, next| Ok(sum? + next?))
            .unwrap_or(Err(only.unwrap_or_default()))
    }
}
