"""``python -m skimage_mulfr`` runs the command."""

from ._cli import main

if __name__ == "__main__":
    main()
