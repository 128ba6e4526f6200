"""Real users of NVIDIA's libraries, to be run with and without shimprobe run. The output must not differ."""

import cupy
import torch


def training_loss() -> float:
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    layers = (torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(8 * 14 * 14, 10))
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    images, labels = torch.randn(32, 3, 16, 16).cuda(), torch.randint(10, (32,)).cuda()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    return float(torch.nn.functional.cross_entropy(model(images), labels).detach())


matrix = cupy.array([[4.0, 1.0], [2.0, 3.0]])
print("loss", training_loss())
print("matmul", (matrix @ matrix).get().tolist())
print("solve", cupy.linalg.solve(matrix, cupy.array([6.0, 8.0])).get().round(9).tolist())
