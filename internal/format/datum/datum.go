// Package datum gives rules the values inside encoded records, in any format.
package datum
