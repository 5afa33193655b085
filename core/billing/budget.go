// Package billing prices requests and keeps the ledger of what was paid.
package billing

// Budget meters what runs spend.
type Budget struct{}
