"""Follows a value back through assignments, parameters and returns.

`walk` has the one walk and its `Answer`, `steps` goes one step back, and `gaps` says where a step may miss
something. These questions use the walk: `origins` (what made it?), `kinds` (is it a number, a list, a tensor
on the CPU?), `evaluation` (what does a setting come to?), `memory` (what shares its memory?) and `receivers`
(is it surely a tensor, a size, a storage?). `forward` takes the same walk the other way.
"""
