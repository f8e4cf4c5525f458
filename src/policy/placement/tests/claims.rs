use super::*;
use crate::model::{
    UnmodelledConstraint,
    placement::{DeviceObjects, NodeDrivers, StorageLists},
};

fn decoded<T: crate::cluster::Decode<Record = T>>(objects: &[Value]) -> Vec<Arc<T>> {
    objects
        .iter()
        .map(|it| Arc::new(from_json(it.clone())))
        .collect()
}

fn metadata(name: &str) -> Value {
    json!({"namespace": "shop", "name": name, "uid": name})
}

fn mounting(claims: &[&str]) -> Arc<Pod> {
    let volume = |name: &&str| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
    let spec = json!({"volumes": claims.iter().map(volume).collect::<Vec<_>>()});
    Arc::new(from_json(
        json!({"metadata": metadata("web"), "spec": spec}),
    ))
}

fn in_zone(zone: &str) -> Value {
    json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}]})
}

fn storage() -> PlacementObjects {
    let claim = |name: &str, class: &str, mode: &str, volume: &str| {
        let mut metadata = metadata(name);
        metadata["annotations"] = json!({"pv.kubernetes.io/bind-completed": "yes"});
        let size = json!({"requests": {"storage": "1Gi"}});
        json!({"metadata": metadata, "spec": {"storageClassName": class, "accessModes": [mode], "volumeName": volume, "resources": size}})
    };
    let volume = |name: &str, class: &str, zone: &str| {
        json!({"metadata": {"name": name}, "status": {"phase": "Available"}, "spec": {
            "storageClassName": class, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "2Gi"},
            "awsElasticBlockStore": {}, "nodeAffinity": {"required": in_zone(zone)},
        }})
    };
    let class = |name: &str, provisioner: &str, zones: &[&str]| {
        let topologies = zones
            .iter()
            .map(|it| json!({"matchLabelExpressions": [{"key": "zone", "values": [it]}]}));
        json!({"metadata": {"name": name}, "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": topologies.collect::<Vec<_>>()})
    };
    let once = "ReadWriteOnce";
    let limit = json!({"name": "ebs.csi.aws.com", "allocatable": {"count": 2}});
    let lists = StorageLists {
        claims: decoded(&[
            claim("in-a", "", once, "a"),
            claim("exclusive", "", "ReadWriteOncePod", "a2"),
            claim("immediate", "", once, ""),
            claim("zonal", "zonal", once, ""),
            claim("anywhere", "ebs", once, ""),
            claim("local-1", "local", once, ""),
            claim("local-2", "local", once, ""),
            claim("measured", "measured", once, ""),
        ]),
        volumes: decoded(&[
            volume("a", "", "a"),
            volume("a2", "", "a"),
            volume("disk", "local", "b"),
        ]),
        classes: decoded(&[
            class("zonal", "csi.test", &["b"]),
            class("ebs", "kubernetes.io/aws-ebs", &[]),
            class("local", "kubernetes.io/no-provisioner", &[]),
            class("measured", "measured.test", &[]),
        ]),
        drivers: decoded(&[
            json!({"metadata": {"name": "measured.test"}, "spec": {"storageCapacity": true}}),
        ]),
        nodes: decoded(&[json!({"metadata": {"name": "a1"}, "spec": {"drivers": [limit]}})]),
        capacities: decoded(&[
            json!({"metadata": {}, "storageClassName": "measured", "capacity": "1Gi", "nodeTopology": {"matchLabels": {"zone": "a"}}}),
        ]),
        attachments: Vec::new(),
    };
    PlacementObjects {
        storage: Ok(lists.into()),
        ..PlacementObjects::default()
    }
}

#[test]
fn each_kind_of_volume_claim_limits_the_nodes() {
    let nodes = [
        zoned_node("a1", &[&mounting(&["exclusive"])]),
        zoned_node("b1", &[]),
    ];
    let (outside, none) = ("outside the topology", "has no available volume");
    let cases: [(&[&str], &[&str]); 9] = [
        (
            &["absent"],
            &["PersistentVolumeClaim absent does not exist"],
        ),
        (&["immediate"], &["is not bound"]),
        (&["in-a"], &[FITS, outside]),
        (&["exclusive"], &["another pod uses"; 2]),
        (&["zonal"], &[none, FITS]),
        (&["local-1"], &[none, FITS]),
        (&["local-1", "local-2"], &[none, none]),
        (&["measured"], &[FITS, "too little storage capacity"]),
        (
            &["in-a", "anywhere"],
            &["can attach no more volumes of ebs.csi.aws.com", outside],
        ),
    ];
    for (claims, expected) in cases {
        assert_verdicts(&verdicts(&storage(), &nodes, &mounting(claims)), expected);
    }
    let unknown = PlacementObjects {
        storage: Err("forbidden".into()),
        ..storage()
    };
    assert_verdicts(
        &verdicts(&unknown, &nodes, &mounting(&["in-a"])),
        &["not known: forbidden"],
    );
    assert_verdicts(&verdicts(&unknown, &nodes, &mounting(&[])), &[FITS, FITS]);
}

#[test]
fn an_available_volume_serves_one_claim_until_that_is_rolled_back() {
    let objects = storage();
    let mut snapshot = ClusterSnapshot::new(&objects);
    let node = snapshot.add_node(zoned_node("b1", &[]));
    let [first, second] =
        ["local-1", "local-2"].map(|it| snapshot.pre_filter(&mounting(&[it])).unwrap());
    let before = snapshot.checkpoint();
    snapshot.place_pod(&first, node);
    assert_eq!(snapshot.check_fit(&first, node), Ok(()));
    assert_eq!(
        snapshot.check_fit(&second, node),
        Err(FitError::NoVolume("local-2"))
    );
    snapshot.roll_back(before);
    assert_eq!(snapshot.check_fit(&second, node), Ok(()));
}

#[test]
fn a_driver_can_keep_its_pods_off_the_nodes_that_lack_it() {
    let objects = |is_required: bool| {
        let lists = StorageLists {
            claims: decoded(&[
                json!({"metadata": metadata("data"), "spec": {"storageClassName": "fast"}}),
            ]),
            classes: decoded(&[
                json!({"metadata": {"name": "fast"}, "provisioner": "csi.test", "volumeBindingMode": "WaitForFirstConsumer"}),
            ]),
            drivers: decoded(&[
                json!({"metadata": {"name": "csi.test"}, "spec": {"preventPodSchedulingIfMissing": is_required}}),
            ]),
            nodes: decoded(&[
                json!({"metadata": {"name": "a1"}, "spec": {"drivers": [{"name": "csi.test"}]}}),
                json!({"metadata": {"name": "b1"}, "spec": {"drivers": [{"name": "other.test"}]}}),
            ]),
            ..StorageLists::default()
        };
        PlacementObjects {
            storage: Ok(lists.into()),
            ..PlacementObjects::default()
        }
    };
    let (required, pod) = (objects(true), mounting(&["data"]));
    let nodes = [
        zoned_node("a1", &[]),
        zoned_node("b1", &[]),
        zoned_node("c1", &[]),
        zoned_node("d1", &[]).into_template(required.drivers_of("b1")),
        zoned_node("e1", &[]).into_template(NodeDrivers::default()),
    ];
    let lacks = "lacks the CSI driver csi.test";
    assert_verdicts(
        &verdicts(&required, &nodes, &pod),
        &[FITS, lacks, lacks, lacks, FITS],
    );
    assert_verdicts(&verdicts(&objects(false), &nodes, &pod), &[FITS; 5]);
}

fn devices() -> PlacementObjects {
    let cel = |expression: &str| json!([{"cel": {"expression": expression}}]);
    let claim = |name: &str, count: u32, expression: &str| {
        let exactly =
            json!({"deviceClassName": "gpu", "count": count, "selectors": cel(expression)});
        json!({"metadata": metadata(name), "spec": {"devices": {"requests": [{"exactly": exactly}]}}})
    };
    let any = "device.driver == 'gpu.test'";
    let mut allocated = claim("allocated", 1, any);
    allocated["status"]["allocation"] = json!({
        "devices": {"results": [{"driver": "gpu.test", "pool": "a1", "device": "small"}]},
        "nodeSelector": in_zone("a"),
    });
    let slice = |node: &str, models: &[&str]| {
        let devices = models
            .iter()
            .map(|it| json!({"name": it, "attributes": {"model": {"string": it}}}));
        json!({"metadata": {}, "spec": {"driver": "gpu.test", "nodeName": node, "pool": {"name": node}, "devices": devices.collect::<Vec<_>>()}})
    };
    let objects = DeviceObjects::new(
        decoded(&[
            allocated,
            claim("two", 2, any),
            json!({"metadata": metadata("either"), "spec": {"devices": {"requests": [{"firstAvailable": [
                {"deviceClassName": "gpu", "count": 3},
                {"deviceClassName": "gpu", "count": 2},
            ]}]}}}),
            claim("large", 1, "device.attributes['gpu.test'].model == 'large'"),
            claim("complex", 1, "'model' in device.attributes['gpu.test']"),
        ]),
        decoded(&[
            json!({"metadata": {"name": "gpu"}, "spec": {"selectors": cel(any), "extendedResourceName": "gpu.test/gpu"}}),
        ]),
        &decoded(&[
            slice("a1", &["small", "large"]),
            slice("b1", &["small", "medium"]),
        ]),
        &[],
    );
    PlacementObjects {
        devices: Ok(objects),
        ..PlacementObjects::default()
    }
}

fn claiming(name: &str) -> Arc<Pod> {
    let spec = json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]});
    Arc::new(from_json(
        json!({"metadata": metadata("web"), "spec": spec}),
    ))
}

#[test]
fn claims_and_backed_resources_need_free_devices_that_match() {
    let (objects, nodes) = (devices(), [zoned_node("a1", &[]), zoned_node("b1", &[])]);
    let few = "has too few free devices of the class gpu";
    let cases: [(&str, &[&str]); 5] = [
        ("absent", &["ResourceClaim absent does not exist"]),
        ("allocated", &[FITS, "cannot reach the devices"]),
        ("two", &[few, FITS]),
        ("either", &[few, FITS]),
        ("large", &[FITS, few]),
    ];
    for (claim, expected) in cases {
        assert_verdicts(&verdicts(&objects, &nodes, &claiming(claim)), expected);
    }
    let spec = json!({"containers": [{"resources": {"requests": {"gpu.test/gpu": "2"}}}]});
    let extended = Arc::new(from_json(json!({"metadata": {}, "spec": spec})));
    assert_verdicts(&verdicts(&objects, &nodes, &extended), &[few, FITS]);

    let mut snapshot = ClusterSnapshot::new(&objects);
    let node = snapshot.add_node(nodes[1].clone());
    let state = snapshot.pre_filter(&extended).unwrap();
    snapshot.place_pod(&state, node);
    assert_eq!(
        snapshot.check_fit(&state, node),
        Err(FitError::InsufficientDevices("gpu"))
    );
    assert_eq!(state.unmodelled(), None);
    let complex = snapshot.pre_filter(&claiming("complex")).unwrap();
    assert_eq!(
        complex.unmodelled(),
        Some(UnmodelledConstraint::DeviceSelector)
    );
}

/// Whether the only device is beyond the simulation, with these fields and under these taint rules.
fn is_unmodelled_with(mut device: Value, rules: &[Value]) -> bool {
    device["name"] = "first".into();
    let spec = json!({"driver": "gpu.test", "nodeName": "a1", "pool": {"name": "a1"}, "devices": [device]});
    let slices = decoded(&[json!({"metadata": {}, "spec": spec})]);
    let objects = DeviceObjects::new(Vec::new(), Vec::new(), &slices, &decoded(rules));
    objects.find_unmodelled(&[]) == Some(UnmodelledConstraint::SharedDevice)
}

#[test]
fn a_device_taint_counts_unless_it_only_informs() {
    for (effect, counts) in [("NoSchedule", true), ("NoExecute", true), ("None", false)] {
        let taint = json!({"key": "worn", "effect": effect});
        let rule = json!({"metadata": {}, "spec": {"deviceSelector": {}, "taint": taint}});
        assert_eq!(
            is_unmodelled_with(json!({"taints": [taint]}), &[]),
            counts,
            "{effect}"
        );
        assert_eq!(is_unmodelled_with(json!({}), &[rule]), counts, "{effect}");
    }
}

#[test]
fn a_taint_rule_applies_to_the_devices_that_it_selects() {
    for (selector, applies) in [
        (
            json!({"driver": "gpu.test", "pool": "a1", "device": "first"}),
            true,
        ),
        (json!({"pool": "a1"}), true),
        (json!({"driver": "nic.test"}), false),
        (json!({"driver": "gpu.test", "pool": "b1"}), false),
        (json!({"device": "second"}), false),
        (Value::Null, false),
    ] {
        let spec = json!({"deviceSelector": selector, "taint": {"effect": "NoSchedule"}});
        let rule = json!({"metadata": {}, "spec": spec});
        assert_eq!(
            is_unmodelled_with(json!({}), &[rule]),
            applies,
            "{selector}"
        );
    }
}

#[test]
fn shared_and_partitioned_devices_are_beyond_the_simulation() {
    let shared = json!({"allowMultipleAllocations": true});
    let partitioned = json!({"consumesCounters": [{"counterSet": "memory"}]});
    assert!(is_unmodelled_with(shared, &[]));
    assert!(is_unmodelled_with(partitioned, &[]));
    assert!(!is_unmodelled_with(json!({}), &[]));
}
