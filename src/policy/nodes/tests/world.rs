//! A cluster in memory, on which plans are carried out.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    cluster::from_json,
    model::{
        Bytes, Effect, Labels, Milli, Node, Pod, Readiness, Resources, Scheduling, Taint, WallTime,
        node_group::{Machine, MachineSet, Marker, NodeGroup, TO_BE_DELETED, Terms},
    },
    policy::{
        drain,
        nodes::{Action, Facts, Host, Load, Memory, Remark, Rules, decide},
    },
};

pub const MINUTE: Duration = Duration::from_mins(1);
pub const NOTHING: [&str; 0] = [];

pub struct World {
    pub facts: Facts,
    pub rules: Rules,
    pub memory: Memory,
    /// Of the last plan, with a line each.
    pub remarks: String,
    serial: u32,
}

pub fn size(cores: u32, gibibytes: u32) -> Resources {
    let (cpu, memory) = (cores.to_string(), format!("{gibibytes}Gi"));
    Resources::from_list([("cpu", &*cpu), ("memory", &memory), ("pods", "110")])
}

/// A replica of `web` with this request. `edit` changes its JSON.
pub fn pod_with(millicores: u32, edit: impl FnOnce(&mut Value)) -> Pod {
    let owner = json!({"apiVersion": "v1", "kind": "ReplicaSet", "name": "web", "uid": "", "controller": true});
    let requests = json!({"cpu": format!("{millicores}m")});
    let mut pod = json!({
        "metadata": {"namespace": "shop", "labels": {"app": "web"}, "ownerReferences": [owner]},
        "spec": {"containers": [{"resources": {"requests": requests}}]},
    });
    edit(&mut pod);
    from_json(pod)
}

pub fn pod(millicores: u32) -> Pod {
    pod_with(millicores, |_| ())
}

pub fn with_volume(pod: &mut Value) {
    pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {}}]);
}

pub fn taint(key: &str) -> Taint {
    Taint {
        key: key.into(),
        value: "".into(),
        effect: Effect::NoSchedule,
    }
}

impl World {
    /// With the flags' defaults, and empty groups of these names and cores, at 4 GiB a core.
    pub fn new(groups: &[(&str, u32)]) -> Self {
        let group = |&(name, cores): &(&str, u32)| NodeGroup {
            namespace: "".into(),
            name: name.into(),
            uid: name.into(),
            resource_version: None,
            labels: Labels::default(),
            cluster: "".into(),
            replicas: 0,
            is_paused: false,
            terms: Ok(Some(Terms {
                max: 100,
                capacity: size(cores, cores * 4),
                labels: vec![("group".into(), name.into())],
                ..Terms::default()
            })),
            node_labels: Vec::new(),
            node_taints: Vec::new(),
            infrastructure: None,
        };
        let set = |&(name, _): &(&str, u32)| MachineSet {
            namespace: "".into(),
            name: name.into(),
            group: Some(name.into()),
            revision: 2,
            is_in_use: true,
        };
        let half = "0.5".parse().unwrap();
        Self {
            facts: Facts {
                time: WallTime::from_millis(1_800_000_000_000).unwrap(),
                now: Instant::now(),
                groups: groups.iter().map(group).map(Arc::new).collect(),
                sets: groups.iter().map(set).map(Arc::new).collect(),
                machines: Vec::new(),
                shapes: HashMap::new(),
                hosts: Vec::new(),
                unbound: Vec::new(),
                daemon_sets: Vec::new(),
                budgets: Vec::new(),
            },
            rules: Rules {
                threshold: half,
                gpu_threshold: half,
                unneeded_time: MINUTE * 10,
                provision_time: MINUTE * 15,
                may_shrink: true,
                delay_after_add: MINUTE * 10,
                delay_after_failure: MINUTE * 3,
                delay_after_taint: Duration::from_secs(5),
                eviction_time: MINUTE * 2,
                drains_at_once: 1,
                spares_system_pods: true,
                spares_local_data: true,
                drain: drain::Rules {
                    lead: MINUTE * 60,
                    turns: 1,
                    system_grace: Duration::ZERO,
                    excluded: Vec::new(),
                    home: "".into(),
                },
            },
            memory: Memory::default(),
            remarks: String::new(),
            serial: 0,
        }
    }

    /// A group `a` whose 4-core nodes `a-0`, `a-1` and so on each run pods with these requests.
    pub fn running(nodes: &[&[u32]]) -> Self {
        let mut world = Self::new(&[("a", 4)]);
        world.group("a").replicas = nodes.len().try_into().unwrap();
        world.order_machines();
        world.pass(MINUTE * 2);
        world.boot();
        for (index, requests) in nodes.iter().enumerate() {
            for millicores in *requests {
                world.run(&format!("a-{index}"), pod(*millicores));
            }
        }
        world.pass(MINUTE * 60);
        world
    }

    pub fn group(&mut self, name: &str) -> &mut NodeGroup {
        let mut groups = self.facts.groups.iter_mut();
        Arc::make_mut(groups.find(|it| &*it.name == name).unwrap())
    }

    pub fn terms(&mut self, group: &str) -> &mut Terms {
        self.group(group).terms.as_mut().unwrap().as_mut().unwrap()
    }

    pub fn machine(&mut self, name: &str) -> &mut Machine {
        let mut machines = self.facts.machines.iter_mut();
        Arc::make_mut(machines.find(|it| &*it.name == name).unwrap())
    }

    pub fn host(&mut self, name: &str) -> &mut Host {
        let mut hosts = self.facts.hosts.iter_mut();
        hosts.find(|it| &*it.node.name == name).unwrap()
    }

    pub fn node(&mut self, name: &str) -> &mut Node {
        Arc::make_mut(&mut self.host(name).node)
    }

    pub fn pass(&mut self, time: Duration) {
        self.facts.now += time;
        self.facts.time = self.facts.time + time;
    }

    pub fn refuse(&mut self, count: usize, pod: &Pod) {
        for _ in 0..count {
            let mut pod = self.named(pod.clone());
            pod.scheduling = Scheduling::Refused;
            self.facts.unbound.push(pod.into());
        }
    }

    pub fn run(&mut self, node: &str, pod: Pod) {
        let mut pod = self.named(pod);
        pod.node = Some(node.into());
        self.host(node).pods.push(pod.into());
    }

    fn named(&mut self, pod: Pod) -> Pod {
        self.serial += 1;
        let name = format!("pod-{}", self.serial);
        Pod {
            name: name.as_str().into(),
            uid: name.as_str().into(),
            created: self.facts.time,
            ..pod
        }
    }

    pub fn order_machines(&mut self) {
        let facts = &mut self.facts;
        for group in &facts.groups {
            let is_own = |it: &&Arc<Machine>| it.set.as_ref() == Some(&group.name);
            for index in facts.machines.iter().filter(is_own).count()..group.replicas as usize {
                let name = format!("{}-{index}", group.name);
                facts.machines.push(Arc::new(Machine {
                    name: name.as_str().into(),
                    uid: name.as_str().into(),
                    set: Some(group.name.clone()),
                    created: facts.time,
                    ..Machine::default()
                }));
            }
        }
    }

    /// Gives every Machine an idle node, as its group declares it.
    pub fn boot(&mut self) {
        self.order_machines();
        for mut machine in self.facts.machines.clone() {
            let (name, group) = (machine.name.clone(), machine.set.clone().unwrap());
            if Arc::make_mut(&mut machine).node.is_some() {
                continue;
            }
            self.machine(&name).node = Some(name.clone());
            let terms = self.terms(&group).clone();
            let node = Node {
                uid: (*name).into(),
                labels: [("group", &*group), ("kubernetes.io/hostname", &name)]
                    .into_iter()
                    .collect(),
                name,
                allocatable: terms.capacity,
                taints: terms.taints.into(),
                readiness: Some(Readiness {
                    is_ready: Some(true),
                    since: self.facts.time,
                }),
                ..Node::default()
            };
            self.facts.hosts.push(Host {
                node: node.into(),
                pods: Vec::new(),
                usage: Some(Load {
                    cpu: Milli(100),
                    memory: Bytes(1 << 20),
                }),
            });
        }
    }

    /// Plans now, and again once nodes have had the time to be unneeded.
    pub fn after_idling(&mut self) -> Vec<String> {
        assert_eq!(self.step(), NOTHING);
        self.step_after(self.rules.unneeded_time)
    }

    pub fn step_after(&mut self, time: Duration) -> Vec<String> {
        self.pass(time);
        self.step()
    }

    /// Makes a plan, carries out all but its evictions, and returns its actions.
    pub fn step(&mut self) -> Vec<String> {
        let plan = decide(&self.facts, &self.rules, &mut self.memory);
        let line = |remark: &Remark| match remark {
            Remark::Pod(pod, stuck) => format!("{}: {stuck}\n", pod.name),
            Remark::Node(node, blocker) => format!("{}: {blocker}\n", node.name),
            Remark::Group(group, trouble) => format!("{}: {trouble}\n", group.name),
        };
        self.remarks = plan.remarks.iter().map(line).collect();
        plan.actions.iter().map(|it| self.perform(it)).collect()
    }

    fn perform(&mut self, action: &Action) -> String {
        self.memory.note(action, None, self.facts.now);
        match action {
            Action::Grow { group, by, .. } => {
                self.group(&group.name).replicas += by;
                format!("grow {} by {by}", group.name)
            }
            Action::Retire { node, .. } => {
                self.node(&node.name).taints = [taint(TO_BE_DELETED)].into();
                format!("retire {}", node.name)
            }
            Action::Evict { node, pods } => format!("evict {} from {}", pods.len(), node.name),
            Action::Shrink {
                group,
                to,
                machines,
                ..
            } => {
                self.group(&group.name).replicas = *to;
                let mut names: Vec<_> = machines.iter().map(|it| &*it.name).collect();
                names.sort_unstable();
                for name in &names {
                    self.machine(name).marked_by = Some(Marker::Plimsoll);
                }
                format!("shrink {} to {to} without {}", group.name, names.join(" "))
            }
            Action::Restore {
                node,
                marked,
                reason,
            } => {
                if let Some((_, machine)) = marked {
                    self.machine(&machine.name).marked_by = None;
                }
                let name = &node.as_ref().unwrap().name;
                self.node(name).taints = [].into();
                format!("restore {name}: {reason}")
            }
        }
    }

    #[track_caller]
    pub fn assert_says(&self, words: &str) {
        assert!(self.remarks.contains(words), "{}", self.remarks);
    }
}
