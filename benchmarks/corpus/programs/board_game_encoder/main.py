import argparse
import io

import numpy as np
import torch
import torch.nn as nn

from boards import encode, random_board

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Player:
    def __init__(self):
        self.value = nn.Sequential(nn.Flatten(), nn.Linear(27, 16), nn.Tanh(), nn.Linear(16, 1))
        self.value.to(DEVICE).eval()

    @torch.no_grad()
    def choose(self, board):
        moves = [i for i, cell in enumerate(board) if cell == "."]
        planes = torch.stack([encode(board[:i] + "x" + board[i + 1:]) for i in moves])
        return moves[self.value(planes).argmax().item()]


def write_shard(boards, stream):
    np.save(stream, np.stack([encode(board).numpy() for board in boards]))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--shard", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    boards = [random_board(rng) for _ in range(10)]
    if args.shard:
        stream = io.BytesIO()
        write_shard(boards, stream)
        stream.seek(0)
        assert np.load(stream).sum() == 90
    else:
        player = Player()
        assert all(board[player.choose(board)] == "." for board in boards)
    print("ok")


if __name__ == "__main__":
    main()
