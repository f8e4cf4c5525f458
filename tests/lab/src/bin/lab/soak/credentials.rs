//! The replicas' token and serving certificate, and their rotation.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use plimsoll_lab::{
    Authority, Certificate, Credentials, Identity, IdentityFiles, Lab, PATIENCE, Server, eventually,
};
use tokio::time::Instant;

/// A client reads its token file once a minute. A kubelet leaves it twelve.
const OVERLAP: Duration = Duration::from_secs(65);

pub struct Keys {
    kubeconfig: PathBuf,
    serving: IdentityFiles,
    /// Each token is bound to a Secret with its number, and dies with it.
    number: u32,
    retired: Vec<(u32, Instant)>,
}

impl Keys {
    pub async fn issue(lab: &Lab) -> Result<Self> {
        lab.token("kube-system", "metrics-server").await?;
        let token = write_token(lab, 0).await?;
        Ok(Self {
            kubeconfig: lab.kubeconfig_for("replica", Credentials::TokenFile(&token))?,
            serving: write_certificate(lab)?.1,
            number: 0,
            retired: Vec::new(),
        })
    }

    pub fn flags(&self) -> [String; 5] {
        [
            ("kubeconfig", &self.kubeconfig),
            ("authentication-kubeconfig", &self.kubeconfig),
            ("authorization-kubeconfig", &self.kubeconfig),
            ("tls-cert-file", &self.serving.certificate),
            ("tls-private-key-file", &self.serving.key),
        ]
        .map(|(flag, path)| format!("--{flag}={}", path.display()))
    }

    /// Also brings in a new CA for clients, and waits until the replicas use both certificates.
    pub async fn rotate(&mut self, lab: &Lab, replicas: &[Server]) -> Result<()> {
        write_token(lab, self.number + 1).await?;
        self.retired.push((self.number, Instant::now()));
        self.number += 1;
        let (serving, _) = write_certificate(lab)?;
        let authority = Authority::new(&format!("clients-{}", self.number))?;
        lab.trust_clients_of(&[&authority])?;
        let client = Certificate::client("newcomer").group("system:masters");
        let client = client.signed_by(&authority)?;
        for replica in replicas {
            eventually("the new certificates are in use", PATIENCE, async || {
                let mut connection = replica.https().identity(&client).connect().await?;
                ensure!(connection.peer_certificate() == serving.certificate());
                connection.get("/apis").await?.success()
            })
            .await?;
        }
        Ok(())
    }

    pub async fn revoke_old_tokens(&mut self, lab: &Lab) -> Result<()> {
        let is_old = |(_, at): &mut (u32, Instant)| at.elapsed() > OVERLAP;
        for (number, _) in self.retired.extract_if(.., is_old) {
            kubectl(lab, &format!("delete secret token-{number}")).await?;
        }
        Ok(())
    }
}

async fn write_token(lab: &Lab, number: u32) -> Result<PathBuf> {
    kubectl(lab, &format!("create secret generic token-{number}")).await?;
    let binding = format!("--bound-object-kind=Secret --bound-object-name=token-{number}");
    let request = format!("create token metrics-server --duration=720h {binding}");
    let (draft, path) = (lab.dir().join("token.draft"), lab.dir().join("token"));
    fs::write(&draft, kubectl(lab, &request).await?.trim())?;
    fs::rename(draft, &path)?;
    Ok(path)
}

fn write_certificate(lab: &Lab) -> Result<(Identity, IdentityFiles)> {
    let identity = Certificate::serving(&["plimsoll.test"]).signed_by(&lab.pki().cluster)?;
    let files = identity.write(lab.dir(), "serving")?;
    Ok((identity, files))
}

async fn kubectl(lab: &Lab, arguments: &str) -> Result<String> {
    let arguments = format!("--namespace=kube-system {arguments}");
    lab.kubectl(arguments.split(' ')).await
}
