import torch

from distill import LogitDistiller, TinyLM

torch.manual_seed(0)
student, teacher = TinyLM(12, 4), TinyLM(12, 8)
batches = [{"input_ids": torch.randint(12, (4, 5))}] * 4
trainer = LogitDistiller(student, teacher)
losses = trainer.train(batches)

assert student.device.type == teacher.device.type == ("cuda" if torch.cuda.is_available() else "cpu")
assert isinstance(trainer.wrapped, torch.nn.DataParallel) == (torch.cuda.device_count() > 1)
assert losses[-1] < losses[0]
print("ok")
