use std::sync::Arc;

use proptest::{collection::vec, option, prelude::*};
use serde_json::json;

use super::world::*;
use crate::{
    model::{Node, Pod},
    policy::{
        nodes::{Memory, shelf::Shelf},
        placement::Room,
    },
    testing::seeded,
};

const GROUPS: [(&str, u32); 3] = [("a", 4), ("b", 8), ("c", 6)];

fn workload() -> impl Strategy<Value = (usize, Pod)> {
    let parts = (
        1..12usize,
        1..40u32,
        1..14u32,
        option::weighted(0.3, 0..3usize),
    );
    parts.prop_map(|(replicas, tenths, gibibytes, group)| {
        let pod = pod_with(tenths * 100, |it| {
            let requests = &mut it["spec"]["containers"][0]["resources"]["requests"];
            requests["memory"] = format!("{gibibytes}Gi").into();
            if let Some(group) = group {
                it["spec"]["nodeSelector"] = json!({"group": GROUPS[group].0});
            }
        });
        (replicas, pod)
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_shelfs_shortcuts_find_the_first_room_that_fits(
        workloads in vec(workload(), 1..30),
        free in vec(0..5u32, 30..80),
    ) {
        let room = |(index, cores): (usize, &u32)| {
            let node = Node {
                name: index.to_string().as_str().into(),
                allocatable: size(*cores, 16),
                ..Node::default()
            };
            Room::new(node.into(), [])
        };
        let mut rooms: Vec<_> = free.iter().enumerate().map(room).collect();
        let mut shelf = Shelf::new(rooms.clone());
        let replicas = |(count, pod)| std::iter::repeat_n(Arc::new(pod), count);
        for pod in workloads.into_iter().flat_map(replicas) {
            let first = rooms.iter_mut().find(|it| it.fits(&pod));
            let found = shelf.place(&pod).map(|it| &it.node().name);
            prop_assert_eq!(found, first.as_ref().map(|it| &it.node().name));
            if let Some(room) = first {
                room.place(pod);
            }
        }
    }

    #[test]
    fn an_order_keeps_to_the_bounds_and_is_not_repeated(
        workloads in vec(workload(), 1..6),
        batch in 1..6usize,
        maxima in [1..30u32, 1..30u32, 1..30u32],
    ) {
        let mut world = World::new(&GROUPS);
        for ((group, _), max) in GROUPS.iter().zip(maxima) {
            world.terms(group).max = max;
        }
        for (index, batch) in workloads.chunks(batch).enumerate() {
            for (replicas, pod) in batch {
                world.refuse(*replicas, pod);
            }
            prop_assert!(!world.step().is_empty() || index > 0);
            world.memory = Memory::default();
            prop_assert_eq!(world.step(), NOTHING);
        }
        let sizes = GROUPS.map(|(group, _)| world.group(group).replicas);
        prop_assert!(sizes.iter().zip(maxima).all(|(size, max)| *size <= max));
        prop_assert!(sizes.iter().sum::<u32>() as usize <= world.facts.unbound.len());
    }
}
