# gridjob run hello -p name=you
name: hello
description: Greet someone, and hand the greeting back as an output.
params:
  name: {type: string, default: world}
run: |
  echo "Hello, $PARAM_NAME, from worker $GRIDJOB_WORKER."
  echo "greeting=Hello, $PARAM_NAME" >> "$GRIDJOB_OUTPUT"
