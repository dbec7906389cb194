"""A live link. It sends a heartbeat, requests for message rates and text, and nothing else."""

import threading
import time
from collections import Counter, deque
from contextlib import suppress
from typing import Any

from edge.errors import InputError
from edge.geo.mavlink import dialect
from edge.geo.mavlink.ports import open_port
from edge.geo.mavlink.vehicle import Vehicle
from edge.geo.pose import Pose
from edge.health import TIMEOUT_S, Health, cause_of

KEEP_S = 120.0
RETRY_S = 1.0
ASK_EVERY_S = 3.0
TEXT_EVERY_S = 2.0
MAX_WAITING_TEXTS = 10
WANTED_HZ = {
    "GLOBAL_POSITION_INT": None,
    "ATTITUDE": None,
    "GIMBAL_DEVICE_ATTITUDE_STATUS": None,
    "SYSTEM_TIME": 1.0,
}
"""None stands for the rate in the settings."""
MAX_ASKS = 3


class Link:
    def __init__(self, address: str, rate_hz: float) -> None:
        self._address, self._rate_hz = address, rate_hz
        try:
            self._port = open_port(address)
        except OSError as error:
            raise InputError(
                f"{address} cannot be opened ({error.strerror or error}). "
                "Check the address, and that no other program holds it."
            ) from error
        self._vehicle, self._lock = Vehicle(KEEP_S), threading.Lock()
        self._codec = dialect.MAVLink(self._port, 1, dialect.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._codec.robust_parsing = True
        self._texts: deque[str] = deque()
        self._untold = 0
        self._heard: Counter[str] = Counter()
        self._asked: Counter[str] = Counter()
        self._done_s: dict[str, float] = {}
        self.health = Health(address)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="uav-edge-mavlink", daemon=True)
        self._thread.start()

    def at(self, monotonic_s: float) -> tuple[Pose | None, float | None]:
        """The pose, and the vehicle's UTC. It never waits: a missing sample is extrapolated."""
        with self._lock:
            if (time_s := self._vehicle.time_at(monotonic_s)) is None:
                return None, None
            return self._vehicle.timeline.pose_at(time_s), self._vehicle.timeline.utc_at(time_s)

    def tell(self, text: str) -> None:
        """Show it in the ground station. What the rate leaves no room for is only counted."""
        with self._lock:
            if len(self._texts) < MAX_WAITING_TEXTS:
                self._texts.append(text)
            else:
                self._untold += 1

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._port.close()

    def _serve(self) -> None:
        broken, heard_s = False, time.monotonic()
        while not self._closing.is_set():
            try:
                if broken:
                    self._port = self._codec.file = open_port(self._address)
                    broken = False
                messages = self._codec.parse_buffer(self._port.receive()) or []
                self._hear(messages, time.monotonic())
                if messages:
                    heard_s = time.monotonic()
                    self.health.recover()
                elif time.monotonic() - heard_s > TIMEOUT_S and not self.health.fault:
                    self.health.fail("no telemetry comes", "Going on without positions")
                # A full buffer, or a peer that has gone, must not stop us listening.
                with suppress(OSError):
                    self._speak()
            except Exception as error:
                self.health.fail(cause_of(error))
                broken = True
                self._port.close()
                self._closing.wait(RETRY_S)

    def _hear(self, messages: list[Any], arrived_s: float) -> None:
        with self._lock:
            for message in messages:
                self._vehicle.hear(message, arrived_s)
                self._heard[message.get_type()] += 1

    def _speak(self) -> None:
        address = self._vehicle.address
        self._codec.srcSystem = address[0] if address else 1
        if self._due("heartbeat", 1):
            # Not as a ground station, whose heartbeat would hold off the link-loss failsafe.
            kind, state = dialect.MAV_TYPE_ONBOARD_CONTROLLER, dialect.MAV_STATE_ACTIVE
            self._codec.heartbeat_send(kind, dialect.MAV_AUTOPILOT_INVALID, 0, 0, state)
        if address and self._rate_hz:
            # Listen first, so that a rate which is already higher is never lowered.
            self._done_s.setdefault("ask", time.monotonic())
            if spent_s := self._due("ask", ASK_EVERY_S):
                self._ask_for_rates(address, spent_s)
        if address and (self._texts or self._untold) and self._due("text", TEXT_EVERY_S):
            with self._lock:
                text = self._texts.popleft() if self._texts else None
                if text is None:
                    text, self._untold = f"{self._untold} more finds", 0
            self._codec.statustext_send(
                dialect.MAV_SEVERITY_NOTICE, text.encode("ascii", "replace")
            )

    def _ask_for_rates(self, address: tuple[int, int], spent_s: float) -> None:
        heard, self._heard = self._heard, Counter()
        if not heard:  # It may be rebooting, which forgets what was asked.
            self._asked.clear()
            return
        for name, fixed_hz in WANTED_HZ.items():
            rate_hz = fixed_hz or self._rate_hz
            if heard[name] >= 0.7 * rate_hz * spent_s:
                self._asked[name] = 0
            elif self._asked[name] < MAX_ASKS:
                self._asked[name] += 1
                message_id = getattr(dialect, f"MAVLINK_MSG_ID_{name}")
                command = dialect.MAV_CMD_SET_MESSAGE_INTERVAL
                self._codec.command_long_send(
                    *address, command, 0, message_id, 1e6 / rate_hz, 0, 0, 0, 0, 0
                )

    def _due(self, task: str, every_s: float) -> float:
        """The time since the task was last done if it is due again, else 0."""
        now_s = time.monotonic()
        spent_s = now_s - self._done_s.get(task, -every_s)
        if spent_s < every_s:
            return 0
        self._done_s[task] = now_s
        return spent_s
