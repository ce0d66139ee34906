"""Learn the gain of an inverted pendulum, and set it beside the analytic one."""

import control as ct

import control_gpi as gpi

pendulum = ct.ss(
    [[0, 1], [9.81, -0.1]],
    [[0], [1]],
    [[1, 0], [0, 1]],
    0,
    states=["angle", "rate"],
    inputs=["torque"],
    outputs=["angle", "rate"],
)
Q, R = [[10, 0], [0, 1]], 0.5

result = gpi.lqr_gpi(pendulum, Q, R)
print("learned  K =", result.K)
print("analytic K =", ct.lqr(pendulum, Q, R)[0])

early = gpi.lqr_gpi(pendulum, Q, R, iterations=4)
comparison = gpi.compare({"after 4 iterations": early, "learned": result}, pendulum)
print(comparison)
comparison.plot(x0=[0.2, 0]).figure.savefig("quickstart.png")
print("The figure is in quickstart.png.")
