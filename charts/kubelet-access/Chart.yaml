apiVersion: v2
name: kubelet-access
description: Finds and narrows the RBAC grants that open a shell through the kubelet
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.31.0-0"
keywords: [rbac, security, kubelet]
