//! A pod's requests, as the HPA counts them.

use crate::model::{Milli, Name, scaling::ResourceName};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodRequests {
    /// Regular containers and sidecars.
    pub containers: Vec<(Name, CpuMemoryRequest)>,
    /// The whole pod's, with its overhead. Set only if `spec.resources` has a request.
    pub pod: CpuMemoryRequest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CpuMemoryRequest {
    pub cpu: Option<Milli>,
    pub memory: Option<Milli>,
}

impl CpuMemoryRequest {
    fn for_resource(self, resource: ResourceName) -> Option<Milli> {
        match resource {
            ResourceName::Cpu => self.cpu,
            ResourceName::Memory => self.memory,
        }
    }
}

impl PodRequests {
    /// The request of one container or of the whole pod. The error names a container that has none.
    pub fn total<'a>(
        &'a self,
        resource: ResourceName,
        only: Option<&'a str>,
    ) -> Result<Milli, &'a str> {
        if let (Some(request), None) = (self.pod.for_resource(resource), only) {
            return Ok(request);
        }
        let wanted = self
            .containers
            .iter()
            .filter(|(name, _)| only.is_none_or(|only| **name == *only));
        let requests = wanted.map(|(name, request)| request.for_resource(resource).ok_or(&**name));
        requests
            .reduce(|sum, next| Ok(sum? + next?))
            .unwrap_or(Err(only.unwrap_or_default()))
    }
}
