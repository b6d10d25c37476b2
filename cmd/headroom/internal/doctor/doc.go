// Package doctor finds Karmada settings that defeat an estimator or unbalance a fleet.
//
// A fleet is read from a control plane or from files, each check turns it into at most one
// finding, and the report is printed for people, for programs or as patches.
package doctor
