// The families of vision operators.
#pragma once

#include "compute/reference/implementation.h"

namespace sennit::reference {

void AddVisionColour(Implementations& implementations);
void AddVisionDecode(Implementations& implementations);
void AddVisionEdge(Implementations& implementations);
void AddVisionFeature(Implementations& implementations);
void AddVisionFilter(Implementations& implementations);
void AddVisionPixel(Implementations& implementations);
void AddVisionScaling(Implementations& implementations);
void AddVisionStatistics(Implementations& implementations);
void AddVisionWarp(Implementations& implementations);

inline void AddVision(Implementations& implementations) {
  for (const auto add :
       {AddVisionColour, AddVisionDecode, AddVisionEdge, AddVisionFeature, AddVisionFilter,
        AddVisionPixel, AddVisionScaling, AddVisionStatistics, AddVisionWarp}) {
    add(implementations);
  }
}

}  // namespace sennit::reference
