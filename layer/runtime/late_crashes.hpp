// Keeps the layer's delay of the exit from changing the program's status.
//
// The exit gate cannot stop a thread that is already inside the loader, or that uses something else which
// exit has destroyed. Without the layer the process is usually gone before such a thread faults. So a fault
// that would end the process makes its thread wait at the gate, and acts only if the gate opens first.
#pragma once

namespace zemem {

// For each stage of the exit anew, as a driver's destructor may have put an older handler back.
void hold_late_crashes();
void stop_holding_late_crashes();

}  // namespace zemem
