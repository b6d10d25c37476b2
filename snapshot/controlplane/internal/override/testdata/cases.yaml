# What policies make of one workload on its way to one cluster. The suite in test/fleet confirms every
# case with Karmada itself.
#
# A policy is an OverridePolicy in the workload's namespace, unless it is clusterWide. want has the
# value at each path, with null for none. A case that fails has the name of the policy at fault.

cluster: {name: m1, labels: {tier: edge}, provider: aws, region: west, zones: [a, b]}

workload:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    labels: {app: web, team: shop}
    annotations: {json: '{"size":1}', yaml: "size: 1\n"}
  spec:
    replicas: 1
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        initContainers:
        - {name: setup, image: "registry.example/setup:1"}
        containers:
        - {name: main, image: "registry.example/shop/web:1", command: [serve, --debug], resources: {requests: {cpu: "1"}}}
        - {name: proxy, image: "library/proxy@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}

# These overriders show which rules were applied, and in which order.
marks:
  a: &a {argsOverrider: [{containerName: main, operator: add, value: [a]}]}
  b: &b {argsOverrider: [{containerName: main, operator: add, value: [b]}]}
  c: &c {argsOverrider: [{containerName: main, operator: add, value: [c]}]}
  d: &d {argsOverrider: [{containerName: main, operator: add, value: [d]}]}

cases:
- name: registry
  policies:
  - name: p
    spec: {overrideRules: [{overriders: {imageOverrider: [{component: Registry, operator: replace, value: "mirror.example:5000"}]}}]}
  want:
    /spec/template/spec/containers/0/image: mirror.example:5000/shop/web:1
    /spec/template/spec/containers/1/image: mirror.example:5000/library/proxy@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    /spec/template/spec/initContainers/0/image: registry.example/setup:1

- name: repository-and-tag
  policies:
  - name: p
    spec:
      overrideRules:
      - overriders:
          imageOverrider:
          - {component: Registry, operator: remove}
          - {component: Repository, operator: add, value: -arm}
          - {component: Tag, operator: replace, value: "2"}
          - {component: Tag, operator: add, value: ".1"}
          - {component: Tag, operator: replace, value: not a tag}
  want:
    /spec/template/spec/containers/0/image: shop/web-arm:2.1
    /spec/template/spec/containers/1/image: library/proxy-arm:2.1

- name: image-at-a-path
  policies:
  - name: p
    spec:
      overrideRules:
      - overriders: {imageOverrider: [{predicate: {path: /spec/template/spec/initContainers/0/image}, component: Tag, operator: remove}]}
  want:
    /spec/template/spec/initContainers/0/image: registry.example/setup
    /spec/template/spec/containers/0/image: registry.example/shop/web:1

- name: no-image-at-the-path
  policies:
  - name: lost
    spec: {overrideRules: [{overriders: {imageOverrider: [{predicate: {path: /spec/image}, component: Tag, operator: remove}]}}]}
  fails: lost

- name: command-and-args
  policies:
  - name: p
    spec:
      overrideRules:
      - overriders:
          commandOverrider:
          - {containerName: main, operator: remove, value: [--debug]}
          - {containerName: main, operator: add, value: [--fast]}
          - {containerName: setup, operator: add, value: [never]}
          argsOverrider: [{containerName: proxy, operator: add, value: [--port=80]}]
  want:
    /spec/template/spec/containers/0/command: [serve, --fast]
    /spec/template/spec/containers/0/args: null
    /spec/template/spec/containers/1/args: [--port=80]
    /spec/template/spec/initContainers/0/command: null

- name: labels-and-annotations
  policies:
  - name: p
    spec:
      overrideRules:
      - overriders:
          labelsOverrider:
          - {operator: add, value: {example.com/site: edge}}
          - {operator: replace, value: {app: shop, absent: skipped}}
          - {operator: remove, value: {team: "", gone: ""}}
          annotationsOverrider: [{operator: add, value: {owner: ops}}]
  want:
    /metadata/labels/example.com~1site: edge
    /metadata/labels/app: shop
    /metadata/labels/absent: null
    /metadata/labels/team: null
    /metadata/annotations/owner: ops
    /spec/template/metadata/labels: {app: web}

- name: inside-a-field
  policies:
  - name: p
    spec:
      overrideRules:
      - overriders:
          fieldOverrider:
          - {fieldPath: /metadata/annotations/json, json: [{subPath: /size, operator: replace, value: 2}]}
          - {fieldPath: /metadata/annotations/yaml, yaml: [{subPath: /zone, operator: add, value: a}]}
  want:
    /metadata/annotations/json: '{"size":2}'
    /metadata/annotations/yaml: "size: 1\nzone: a\n"

- name: a-field-that-is-no-string
  policies:
  - name: deep
    spec: {overrideRules: [{overriders: {fieldOverrider: [{fieldPath: /spec/template, json: [{subPath: /a, operator: add, value: 1}]}]}}]}
  fails: deep

- name: plaintext-comes-last
  policies:
  - name: p
    spec:
      overrideRules:
      - overriders:
          plaintext:
          - {operator: replace, path: /spec/template/spec/containers/0/image, value: other}
          - {operator: add, path: /spec/template/spec/containers/0/command/-, value: last}
          - {operator: remove, path: /spec/template/spec/initContainers}
          - {operator: replace, path: /spec/replicas, value: 2}
          commandOverrider: [{containerName: main, operator: add, value: [first]}]
          imageOverrider: [{component: Tag, operator: replace, value: "9"}]
  want:
    /spec/template/spec/containers/0/image: other
    /spec/template/spec/containers/0/command: [serve, --debug, first, last]
    /spec/template/spec/initContainers: null
    /spec/replicas: 2

- name: replacing-what-is-absent
  policies:
  - name: pool
    spec: {overrideRules: [{overriders: {plaintext: [{operator: replace, path: /spec/template/spec/nodeSelector, value: {pool: a}}]}}]}
  fails: pool

- name: adding-below-what-is-absent
  policies:
  - name: tolerant
    clusterWide: true
    spec:
      resourceSelectors: &deployments [{apiVersion: apps/v1, kind: Deployment}]
      overrideRules: [{overriders: {plaintext: [{operator: add, path: /spec/template/spec/tolerations/-, value: {operator: Exists}}]}}]
  fails: tolerant

- name: the-closest-match-comes-last
  policies:
  - {name: p1, spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}], overrideRules: [{overriders: *d}]}}
  - name: p2
    spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {team: shop}}}], overrideRules: [{overriders: *c}]}
  - {name: p4, spec: {overrideRules: [{overriders: *b}]}}
  - {name: p3, spec: {resourceSelectors: *deployments, overrideRules: [{overriders: *a}]}}
  want: {/spec/template/spec/containers/0/args: [a, b, c, d]}

- name: a-name-suppresses-labels
  policies:
  - name: p1
    spec:
      resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web, labelSelector: {matchLabels: {team: other}}}]
      overrideRules: [{overriders: *a}]
  - name: p2
    spec:
      resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: other, labelSelector: {matchLabels: {team: shop}}}]
      overrideRules: [{overriders: *b}]
  want: {/spec/template/spec/containers/0/args: [a]}

- name: other-workloads
  policies:
  - {name: p1, spec: {resourceSelectors: [{apiVersion: apps/v1beta2, kind: Deployment}], overrideRules: [{overriders: *a}]}}
  - {name: p2, spec: {resourceSelectors: [{apiVersion: apps/v1, kind: StatefulSet}], overrideRules: [{overriders: *b}]}}
  - name: p3
    clusterWide: true
    spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, namespace: other}], overrideRules: [{overriders: *c}]}
  - name: p4
    spec: {resourceSelectors: [{apiVersion: v1, kind: Service}, {apiVersion: apps/v1, kind: Deployment}], overrideRules: [{overriders: *d}]}
  want: {/spec/template/spec/containers/0/args: [d]}

- name: a-namespace-sees-what-the-cluster-policies-left
  policies:
  - name: z
    clusterWide: true
    spec:
      resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
      overrideRules: [{overriders: *a}, {overriders: {labelsOverrider: [{operator: replace, value: {team: moved}}]}}]
  - name: zz
    clusterWide: true
    spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {team: moved}}}], overrideRules: [{overriders: *d}]}
  - name: p1
    spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {team: moved}}}], overrideRules: [{overriders: *b}]}
  - name: p2
    spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {team: shop}}}], overrideRules: [{overriders: *c}]}
  want: {/spec/template/spec/containers/0/args: [a, b]}

- name: the-old-form
  policies:
  - {name: p1, spec: {targetCluster: {clusterNames: [m1]}, overriders: *a}}
  - {name: p2, spec: {targetCluster: {clusterNames: [m2]}, overriders: *b}}
  - {name: p3, spec: {overriders: *c}}
  want: {/spec/template/spec/containers/0/args: [a, c]}

- name: clusters-by-name-and-label
  policies:
  - name: p
    spec:
      overrideRules:
      - {targetCluster: {clusterNames: [m2, m1]}, overriders: *a}
      - {targetCluster: {clusterNames: [m1], exclude: [m1]}, overriders: *d}
      - {targetCluster: {exclude: [m2], labelSelector: {matchLabels: {tier: edge}}}, overriders: *b}
      - {targetCluster: {clusterNames: [m1], labelSelector: {matchLabels: {tier: core}}}, overriders: *d}
      - {targetCluster: {labelSelector: {matchExpressions: [{key: gpu, operator: DoesNotExist}]}}, overriders: *c}
  want: {/spec/template/spec/containers/0/args: [a, b, c]}

- name: clusters-by-place
  policies:
  - name: p
    spec:
      overrideRules:
      - targetCluster: {fieldSelector: {matchExpressions: [{key: provider, operator: In, values: [aws]}, {key: region, operator: NotIn, values: [east]}]}}
        overriders: *a
      - targetCluster: {fieldSelector: {matchExpressions: [{key: provider, operator: In, values: [aws]}, {key: region, operator: In, values: [east]}]}}
        overriders: *d
      - {targetCluster: {fieldSelector: {matchExpressions: [{key: zone, operator: In, values: [b, c]}]}}, overriders: *b}
      - {targetCluster: {fieldSelector: {matchExpressions: [{key: zone, operator: NotIn, values: [b, c]}]}}, overriders: *d}
      - {targetCluster: {fieldSelector: {matchExpressions: [{key: zone, operator: NotIn, values: [c]}]}}, overriders: *c}
  want: {/spec/template/spec/containers/0/args: [a, b, c]}
