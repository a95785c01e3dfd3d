#!/usr/bin/env bash
# sbatch --ntasks=8 deploy/slurm.sh SPEC OUT [--set KEY=VALUE]...
#
# Each task is a worker. The coordinator runs beside the first, and keeps its state in OUT.state.
# Shortly before the time limit the run stops at a checkpoint, and the same command then resumes it.
#SBATCH --job-name=peermix
#SBATCH --mem-per-cpu=4G
#SBATCH --signal=B:TERM@180
set -euo pipefail

spec=${1:?give a spec} out=${2:?give a result folder}
shift 2
state=${out%/}.state
log=$state/coordinator.log
mkdir -p "$state"
chmod 700 "$state"
unset PEERMIX_TOKEN PEERMIX_JOIN_TOKEN PEERMIX_JOIN_TOKEN_FILE  # the job has its own

# await COUNT TEXT PROCESS: until the coordinator has logged the text so often, for as long as the process lives.
await() {
    for _ in $(seq 900); do
        [ "$(grep -c "$2" "$log")" -lt "$1" ] || return 0
        kill -0 "$3" 2>/dev/null || break
        sleep 1
    done
    echo "error: the coordinator did not log '$2' $1 times:" | cat - "$log" >&2
    exit 1
}

: >"$log"
peermix coordinator --state "$state" --host 0.0.0.0 --port 0 --grpc-port 0 2>>"$log" &
coordinator=$!
trap 'set +e; scancel --signal=TERM "$SLURM_JOB_ID"; kill $coordinator; wait $coordinator' EXIT
await 1 "sign in" $coordinator
address=$(hostname):$(sed -n 's/.*workers join at .*://p' "$log")
url=$(grep -om1 'http://[^/]*' "$log")

export address state
srun bash -c 'exec peermix worker --coordinator "$address" --join-token-file "$state/join-token" \
    --name "task-$SLURM_PROCID" --state "$state/task-$SLURM_PROCID"' &
await "${SLURM_NTASKS:-1}" "joined from" $!  # a run takes the workers that are there when it starts

PEERMIX_TOKEN=$(peermix token --state "$state")
export PEERMIX_TOKEN
if [ -e "$out/summary.json" ]; then
    peermix resume "$out" --on "$url" &
else
    peermix run "$spec" --out "$out" --on "$url" "$@" &
fi
run=$!
trap 'kill $run; wait $run; exit' TERM
wait $run
