package kafka

import "github.com/dalang/dalang/internal/exec/format"

var optionsByName = format.OptionTable[Option]{
	"messages":      format.Flag(wholeMessages),
	"since":         format.Takes(Since),
	"group":         format.Takes(Group),
	"types":         format.Takes(Types),
	"sample_all":    format.Flag(SampleAll),
	"date_order":    format.Takes(DateOrder),
	"rejects":       format.Takes(Rejects),
	"key_by":        format.Takes(KeyBy),
	"at_least_once": format.Flag(AtLeastOnce),
	"tls":           format.Flag(encrypted),
	"authority":     format.Takes(trusting),
	"certificate":   format.Takes(certificateFile),
	"private_key":   format.Takes(keyFile),
	"sasl":          format.Takes(saslMechanism),
	"user":          format.Takes(saslUser),
	"password":      format.Takes(saslPassword),

	"registry":             format.Takes(Registry),
	"subject":              format.Takes(Subject),
	"registry_user":        format.Takes(registryUser),
	"registry_password":    format.Takes(registryPassword),
	"registry_authority":   format.Takes(RegistryAuthority),
	"registry_certificate": format.Takes(registryCertificateFile),
	"registry_private_key": format.Takes(registryKeyFile),
}

// wholeMessages has no function in Go, where a program reads or writes a Message instead.
func wholeMessages() Option { return func(l *location) { l.whole = true } }

// An option of a query has one value, so those of Go that have several are made of the parts below.

func allOf(parts ...Option) Option { return func(l *location) { *l = format.Apply(*l, parts) } }

func encrypted() Option { return func(l *location) { l.cluster.TLS = true } }

// trusting implies TLS, if it names a file.
func trusting(authority string) Option {
	return func(l *location) {
		l.cluster.Authority = authority
		l.cluster.TLS = l.cluster.TLS || authority != ""
	}
}

// certificateFile implies TLS, if it names a file.
func certificateFile(path string) Option {
	return func(l *location) {
		l.cluster.Certificate = path
		l.cluster.TLS = l.cluster.TLS || path != ""
	}
}

func keyFile(path string) Option          { return func(l *location) { l.cluster.Key = path } }
func saslMechanism(name string) Option    { return func(l *location) { l.cluster.Mechanism = name } }
func saslUser(name string) Option         { return func(l *location) { l.cluster.User = name } }
func saslPassword(password string) Option { return func(l *location) { l.cluster.Password = password } }

func registryUser(name string) Option     { return func(l *location) { l.registry.User = name } }
func registryPassword(word string) Option { return func(l *location) { l.registry.Password = word } }
func registryCertificateFile(path string) Option {
	return func(l *location) { l.registry.Certificate = path }
}
func registryKeyFile(path string) Option { return func(l *location) { l.registry.Key = path } }
