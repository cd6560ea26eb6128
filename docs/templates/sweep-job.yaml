# One shard of a sweep for each index of a Kubernetes Job.
#
# The image needs a shell, a glibc no older than the build's, and in /bundle the folder that
# `cargo seedbed list --release --bundle` wrote. Afterwards, wherever the volume is mounted:
#
#   /bundle/cargo-seedbed merge /results/shards/* --out /results/sweep
apiVersion: batch/v1
kind: Job
metadata:
  name: seedbed-sweep
spec:
  completionMode: Indexed
  completions: 16 # the N of --shard below
  parallelism: 16
  backoffLimit: 32
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: sweep
          image: your-image-with-the-bundle
          command: [sh, -c]
          # Violated (1) and undecided (3) are for the merge to report. A pod that is lost is
          # replaced, and resumes.
          args:
            - |
              /bundle/cargo-seedbed sweep --binaries /bundle --seeds 0..1000000 \
                --shard auto/16 --jobs 4 --out "/results/shards/$JOB_COMPLETION_INDEX"
              status=$?
              [ "$status" = 1 ] || [ "$status" = 3 ] || exit "$status"
          resources:
            requests: { cpu: "4", memory: 10Gi }
            limits: { memory: 10Gi } # above --jobs times --run-memory
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: seedbed-results # ReadWriteMany
