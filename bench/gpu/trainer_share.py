"""The share of its synthetic rate that the trainer's ResNet-50 reaches on photos, on every core."""

import sys

from fewest_cores import ENOUGH
from resnet_step import step_arguments, trainer_seconds


def main() -> int:
    parser = step_arguments(__doc__)
    parser.add_argument("photos", help="a folder of class folders")
    parser.add_argument("program", nargs="+", help="the command that starts the headrace program")
    args = parser.parse_args()
    synthetic = trainer_seconds(args, "--num_classes=1000")
    real = trainer_seconds(args, "--num_classes=1000", f"--data_dir={args.photos}")
    print(
        f"result: {synthetic / real:.1%} of {args.batch_size / synthetic:.0f} images/s, mostly "
        f"after the first epoch, where {ENOUGH:.0%} is required"
    )
    return 0 if synthetic / real >= ENOUGH else 1


if __name__ == "__main__":
    sys.exit(main())
