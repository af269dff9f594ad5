# Wire formats. Messages and services are separate targets, so that the engine never links gRPC.
