# gridjob run deploy
# gridjob approve RUN --comment "looks good"    # in another terminal
name: deploy
description: Pack a folder, check the package, and release it once someone approves.
overlap: queue
params:
  source: {type: string, default: ./examples}
  target: {type: string, default: ./deployed}
env:
  PACKAGE: ${{ params.target }}/${{ run.root_id }}.tar
steps:
  pack:
    run: |
      mkdir -p "$PARAM_TARGET"
      tar -cf "$PACKAGE" -C "$PARAM_SOURCE" .
  check:
    needs: pack
    run: echo "files=$(tar -tf "$PACKAGE" | grep -vc '/$')" >> "$GRIDJOB_OUTPUT"
  review:
    needs: check
    wait:
      approval: Release ${{ steps.check.outputs.files }} files to ${{ params.target }}?
    timeout: 1h
  release:
    needs: review
    env:
      APPROVER: ${{ steps.review.outputs.approved_by }}
    run: |
      mkdir "$PARAM_TARGET/$GRIDJOB_ROOT_RUN_ID"
      tar -xf "$PACKAGE" -C "$PARAM_TARGET/$GRIDJOB_ROOT_RUN_ID"
      ln -sfn "$GRIDJOB_ROOT_RUN_ID" "$PARAM_TARGET/current"
      echo "Released to $PARAM_TARGET/current, as $APPROVER approved."
  tidy:
    needs: release
    when: always
    run: rm -f "$PACKAGE"
