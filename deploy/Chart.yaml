# This directory is the chart too, so that its templates can read the plain YAML beside them.
apiVersion: v2
name: plimsoll
description: Measures a Kubernetes cluster's load and acts on it
version: 0.1.0
appVersion: 0.1.0
