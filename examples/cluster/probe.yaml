# Runs shimprobe once on each GPU node, and keeps its report as the log of the container "probe".
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: shimprobe
spec:
  selector:
    matchLabels: {app: shimprobe}
  template:
    metadata:
      labels: {app: shimprobe}
    spec:
      runtimeClassName: nvidia # Leave it out where NVIDIA's runtime is the default.
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      initContainers:
        - name: probe
          image: your-image # Your program's, with cudashim installed.
          # Status 1 only says that this node falls back.
          command: [sh, -c, "shimprobe --json 2>/dev/null || test $? = 1"]
          # This shows the GPUs without reserving one, so that it also starts on a busy node.
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
      containers:
        - name: wait
          image: your-image
          command: [sleep, infinity]
      terminationGracePeriodSeconds: 1
