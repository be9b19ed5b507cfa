# gridjob run checksums -p folder=./docs
name: checksums
description: Checksum a folder's files in parallel batches, and reduce the sums to one.
params:
  folder: {type: string, default: ./examples}
steps:
  list:
    run: |
      files=$(find "$PARAM_FOLDER" -type f | LC_ALL=C sort | sed 's/["\\]/\\&/g; s/.*/"&"/' | paste -s -d , -)
      echo "files=[$files]" >> "$GRIDJOB_OUTPUT"
  sum:
    needs: list
    for_each: ${{ fromJSON(steps.list.outputs.files) }}
    batch_size: 4
    max_parallel: 4
    env:
      FILES: ${{ item.join("\n") }}
    run: |
      while IFS= read -r file; do cksum "$file"; done <<< "$FILES"
      sums=$(while IFS= read -r file; do cksum < "$file"; done <<< "$FILES" | paste -s -d , -)
      echo "sums=$sums" >> "$GRIDJOB_OUTPUT"
  reduce:
    needs: sum
    env:
      SUMS: ${{ steps.sum.outputs.map(batch, batch.sums).join(",") }}
    run: |
      echo "checksum=$(echo "$SUMS" | cksum | awk '{print $1}')" >> "$GRIDJOB_OUTPUT"
      echo "$SUMS" | tr , '\n' | awk 'NF {files++; bytes += $2} END {print "files=" files + 0; print "bytes=" bytes + 0}' >> "$GRIDJOB_OUTPUT"
outputs:
  checksum: ${{ steps.reduce.outputs.checksum }}
  files: ${{ int(steps.reduce.outputs.files) }}
  bytes: ${{ int(steps.reduce.outputs.bytes) }}
