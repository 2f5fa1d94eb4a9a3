import sys

import torch

from attention import CachedAttention, SessionStore

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
torch.manual_seed(0)
layer = CachedAttention(8).to(device).eval()
store = SessionStore()

with torch.no_grad():
    for session, length in [("a", 3), ("b", 2), ("a", 1), ("b", 4)]:
        turn = torch.randn(length, 8, device=device)
        out, keys = layer(turn, store.resume(session))
        store.park(session, keys)
        assert out.shape == turn.shape

if "--inspect-cache" in sys.argv:
    assert [(len(k), k.device.type) for k in store.idle.values()] == [(4, "cpu"), (6, "cpu")]
print("ok")
