# What `plimsoll manifests --agent-usage` and the chart add to the pod in daemonset.yaml.
# The server finds the agents by the name of this port.
port: {name: usage, containerPort: 10282, protocol: TCP}
volumeMounts:
  - {name: cgroup, mountPath: /host/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
  - {name: usage-token, mountPath: /var/run/plimsoll/token, readOnly: true}
  - {name: server-fingerprints, mountPath: /var/run/plimsoll/fingerprints, readOnly: true}
volumes:
  - name: cgroup
    hostPath: {path: /sys/fs/cgroup, type: Directory}
  # The API server refuses a token with this audience. It only tells Plimsoll which pod is calling.
  - name: usage-token
    projected:
      sources:
        - serviceAccountToken: {path: token, audience: plimsoll.dev/agent-usage, expirationSeconds: 3600}
  - name: server-fingerprints
    configMap: {name: plimsoll-server-fingerprints}
