//! Reads one object as it is now, for a decision that must not rest on a watch that is behind.

use kube::{Api, Client};

use crate::{
    cluster::{
        CallError, PodId, call,
        decode::{
            interner::Pools,
            partial::{Decode, Partial},
        },
    },
    model::{Node, Pod},
};

pub async fn read_node(client: Client, name: &str) -> Result<Option<Node>, CallError> {
    read::<Node>(Api::all(client), name).await
}

pub async fn read_pod(client: Client, id: &PodId) -> Result<Option<Pod>, CallError> {
    let pod = read::<Pod>(Api::namespaced(client, &id.namespace), &id.name).await?;
    Ok(pod.filter(|pod| pod.uid == id.uid))
}

async fn read<T: Decode>(api: Api<Partial<T>>, name: &str) -> Result<Option<T::Record>, CallError> {
    let object = call(api.get_opt(name)).await?;
    Ok(object.map(|it| T::decode(it, &mut Pools::default())))
}
