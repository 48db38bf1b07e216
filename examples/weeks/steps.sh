#!/bin/sh
# One run, through approvals, a deploy, an edit and a budget. Every line is a process of its own,
# and weeks may pass between any two.
set -eu
cd "$(dirname "$0")"
export BLACKBOARD_DB="${BLACKBOARD_DB:-$(mktemp -d)/board.db}"

# Start, and wait for two approvals.
run=$(blackboard start before.py --product "The kettle" --budget jobs=4)
blackboard worker before.py --until-idle
blackboard inbox
blackboard approve "$run" draft@1 --gate editor --by editor

# Deploy changed code.
blackboard check after.py

# Legal rejects, and the new code revises.
blackboard reject "$run" draft@1 --gate legal --by counsel --reason "We cannot promise that."
blackboard worker after.py --until-idle

# The editor edits by hand. Checking that would be the fifth job, so the budget pauses the run.
echo "The kettle is built to last for years." | blackboard write "$run" draft@2 --file - --by editor
blackboard worker after.py --until-idle
blackboard inbox
blackboard budget "$run" jobs=10 --by lead
blackboard worker after.py --until-idle

# No approval passes to a later version, so both are asked again.
blackboard approve "$run" draft@3 --gate legal --by counsel
blackboard approve "$run" draft@3 --gate editor --by editor
blackboard worker after.py --until-idle
blackboard log "$run"
blackboard trace "$run"
