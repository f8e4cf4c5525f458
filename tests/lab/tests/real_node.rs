//! A real node runs pods, can be reached, and leaves nothing behind.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Https, Image, Lab, PATIENCE, RealNode, ServingCertificate, eventually};
use tokio::{io::AsyncReadExt, net::TcpStream};

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn two_real_nodes_run_side_by_side() -> Result<()> {
    tokio::try_join!(
        Box::pin(reach_a_pod_and_swap_certificates()),
        Box::pin(run_a_host_program())
    )?;
    Ok(())
}

async fn reach_a_pod_and_swap_certificates() -> Result<()> {
    let lab = Lab::builder().real_node().start().await?;
    let node = lab.real_node();
    let greet = "while true; do echo hello | nc -l -p 8080; done";
    lab.kubectl([
        "run",
        "greeter",
        "--image",
        RealNode::BUSYBOX,
        "--",
        "-c",
        greet,
    ])
    .await?;
    eventually("the pod greets", PATIENCE, async || {
        let pod = lab.get("/api/v1/namespaces/default/pods/greeter").await?;
        let ip: IpAddr = pod["status"]["podIP"]
            .as_str()
            .context("no address yet")?
            .parse()?;
        let mut stream = TcpStream::connect(node.reach(SocketAddr::new(ip, 8080)).await?).await?;
        let mut greeting = [0; 5];
        stream.read_exact(&mut greeting).await?;
        ensure!(&greeting == b"hello");
        Ok(())
    })
    .await?;

    let kubelet =
        Https::to(node.reach((RealNode::IP, 10250).into()).await?).identity(&lab.pki().admin);
    let verifying = kubelet.clone().verify(&lab.pki().cluster, RealNode::NAME);
    verifying.get("/healthz").await?.success()?;
    node.restart_kubelet(ServingCertificate::SelfSigned).await?;
    kubelet.get("/healthz").await?.success()?;
    assert!(verifying.connect().await.is_err());
    Ok(())
}

async fn run_a_host_program() -> Result<()> {
    let lab = Lab::builder().real_node().start().await?;
    lab.real_node()
        .load(&Image::new("lab.local/id:1", "/usr/bin/id", "/id"))
        .await?;
    lab.kubectl([
        "run",
        "id",
        "--image=lab.local/id:1",
        "--restart=Never",
        "--",
        "-u",
    ])
    .await?;
    eventually("the program prints its user", PATIENCE, async || {
        let log = lab.kubectl(["logs", "id"]).await?;
        ensure!(log.trim() == "65532", "{log}");
        Ok(())
    })
    .await?;

    let dir = lab.dir().to_owned();
    let cgroups = std::fs::read_to_string(dir.join("cgroups"))?;
    drop(lab);
    for cgroup in cgroups
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
    {
        assert!(!std::fs::exists(cgroup)?, "{cgroup} is left");
    }
    Ok(())
}
