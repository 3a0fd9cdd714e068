#!/usr/bin/env bash
# Runs the headrace program, whose path is $1, as a user would.
set -u
program=$(realpath "$1")
data=$(mktemp -d)
trap 'rm -r "$data"' EXIT
failed=0

# expect STATUS TEXT ARGUMENT...
expect() {
  local output status
  output=$("$program" "${@:3}" 2>&1)
  status=$?
  if [[ $status != "$1" || $output != *"$2"* ]]; then
    printf 'headrace %s\nexpected status %s and "%s", but got %s and:\n%s\n' "${*:3}" "$1" "$2" "$status" "$output"
    failed=1
  fi
}

# Ten images of 4 by 4 pixels.
printf '\0\0\10\3\0\0\0\12\0\0\0\4\0\0\0\4%0160d' 0 >"$data/train-images-idx3-ubyte"
printf '\0\0\10\1\0\0\0\12\0\1\0\1\0\1\0\1\0\1' >"$data/train-labels-idx1-ubyte"

expect 0 "epoch 3/3" train --data_dir="$data" --num_epochs=3 --batch_size=2 --device=cpu
echo "my,data" >"$data/mine"
for flag in csv report; do
  for _ in first again; do expect 0 "" train --num_batches=1 --num_warmup_batches=0 --device=cpu --$flag="$data/$flag"; done
  expect 1 "is left as it is" train --device=cpu --$flag="$data/mine"
done
expect 0 "headrace 0." --version
expect 1 "see headrace --help"
expect 1 "No such file or directory" train --data_dir="$data/none"
expect 1 "--batch_size must be from 1" train --data_dir="$data" --batch_size=0
expect 1 "the values are: sgd, momentum, adam" train --data_dir="$data" --optimizer=lion
expect 1 "cannot use" train --data_dir="$data" --device=cuda:999
small=(train --device=cpu --image_size=16 --num_batches=10 --num_warmup_batches=1)
expect 0 $'\n10\timages/sec: ' "${small[@]}" --batch_size=4 --num_replicas=2 --use_fp16=True --data_format=nchw \
  --variable_update=parameter_server --xla=True --winograd_nonfused=True --trace_file="$data/trace.json"
[[ -s $data/trace.json ]] || { echo "there is no trace" && failed=1; }
expect 0 "--staged_vars has no effect" "${small[@]}" --staged_vars --all_reduce_spec=nccl
expect 0 "% of synthetic" "${small[@]}" --compare --model=cnn,multimodal --batch_size=2,4 --csv="$data/sweep.txt" --report="$data/sweep.html"
[[ $(grep -c '^multimodal,4,' "$data/sweep.txt") == 3 ]] || { echo "the sweep lacks a run" && failed=1; }
expect 1 "1 of the 2 runs failed" "${small[@]}" --batch_size=4,4096 --gpu_memory_limit=20M
expect 1 "the models are: cnn" train --model=cnn,alexnet
expect 1 "the values are: replicated" train --variable_update=horovod
expect 1 "--num_gpus=64: cannot use" train --num_gpus=64
expect 1 "with its unit" train --gpu_memory_limit=8
expect 0 "usable cores" doctor
expect 1 'unexpected "False"' train --use_fp16 False
expect 1 "are not resized" train --data_dir="$data" --image_size=8
mkdir "$data/empty" && touch "$data/empty/train-00000-of-00001"
expect 1 "hold no examples" train --data_dir="$data/empty" --num_batches=1 --compare
expect 1 "hold no examples" train --data_dir="$data/empty" --num_epochs=1
rm -r "$data/empty"

# A run that is killed goes on to the same weights. The input's position, which is last, may be
# written in another way.
long=(train --device=cpu --model=multimodal --num_batches=600 --batch_size=16 --save_model_steps=40)
"$program" "${long[@]}" --train_dir="$data/whole" >/dev/null
mkfifo "$data/log"
"$program" "${long[@]}" --train_dir="$data/killed" >"$data/log" &
{ grep -qm1 '^50' && kill -9 $!; } <"$data/log"
wait $! 2>/dev/null
expect 0 "resuming after step" "${long[@]}" --train_dir="$data/killed"
cmp -n 1340000 "$data"/{whole,killed}/checkpoint || failed=1
rm -r "$data"/{whole,killed,log}

printf 'id;note\n1;"two\nlines"\n2;b\n3\n' >"$data/notes.csv"
expect 1 "notes.csv, line 5" inspect "$data/notes.csv"
sed -i '$d' "$data/notes.csv"
expect 0 '"two\nlines"' inspect "$data/notes.csv"
printf '3;\n;c\n' >>"$data/notes.csv"
expect 0 "4 records" inspect "$data/notes.csv" --defaults=id:0
printf 'RIFF\x28\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1F\0\0\x40\x1F\0\0\1\0\x08\0data\4\0\0\0abcd' >"$data/clip"
printf 'town,height\nK\366ln,-999.0\n,\n' >"$data/latin.csv"
expect 0 "Köln" inspect "$data/latin.csv" --encoding=latin1 --blank_rows=skip --floats=float32
expect 1 "record is bad" inspect "$data/latin.csv" --encoding=latin1 --missing=-999 --dtypes=height:float32
expect 0 "WAV, 8000 Hz, 1 channel, 4 samples" inspect "$data/clip"
head -c 46 "$data/clip" >"$data/cut.wav"
expect 1 "truncated" inspect "$data/cut.wav"
expect 0 "10 records" inspect "$data/train-images-idx3-ubyte"
tar -C "$data" -czf "$data/shard" notes.csv
expect 0 "__key__" inspect "$data/shard"
expect 1 "no file matches" inspect "$data/none.csv"
printf 'text,label\n' >"$data/train.csv"
printf 'good day,yes\nbad day,no\n%.0s' {1..20} >>"$data/train.csv"
expect 0 "test accuracy: 1.000" train --model=text_cnn --data_dir="$data" --batch_size=4 --device=cpu
quick=(starve --device=cpu --seconds=0.05 --warmup_seconds=0)
expect 0 "Each step is a sleep, with no GPU" "${quick[@]}" --report="$data/new/report.html"
grep -q '<h2>large</h2>' "$data/new/report.html" || { echo "the report lacks a case" && failed=1; }
expect 0 'bursts,queue-10,"a sleep, with no GPU",7.000,' "${quick[@]}" --cases='Latency, bursts' --step_ms=7 --format=CSV
expect 0 '{"case": "classic", "feeder": "headrace"' "${quick[@]}" --cases=classic --format=json
expect 1 "the cases are classic" starve --cases=fast
expect 1 "the feeders are feed-dict" starve --device=cpu --feeders=pinned
expect 1 "--seconds must be from" starve --seconds=nan
expect 1 "not a regular file" starve --report="$data"
expect 1 "not a regular file" starve --report="$data/other/"
cd "$data" || exit
expect 0 "bursts:" "${quick[@]}" --cases=bursts --report=here.html
expect 1 "--num_epochs is a flag of headrace train" starve --num_epochs=3
expect 1 "--report is not a flag of headrace doctor" doctor --report=doctor.html
exit $failed
