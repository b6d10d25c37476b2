apiVersion: v2
name: headroom
description: A scheduler estimator for Karmada that counts what will really run in each member cluster.
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [karmada, scheduler-estimator, capacity]
