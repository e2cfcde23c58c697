from typing import Any


def reference(
    a: Any, vectors: Any, alpha: float, rows: int, a_at: int, a_row: int, x_at: int, y_at: int
) -> dict[str, Any]:
    vectors[y_at : y_at + rows] += alpha * (a[a_at::a_row][:rows] @ vectors[x_at])
    return {"vectors": vectors}
