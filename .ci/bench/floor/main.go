// Floor is the least that a program with dshkit's six required packages can be: the baseline for start-up.
package main

import (
	"fmt"
	"os"

	"github.com/fatih/color"
	"github.com/go-git/go-git/v5"
	"github.com/google/go-cmp/cmp"
	"github.com/spf13/viper"
	"github.com/urfave/cli/v2"
	"gopkg.in/yaml.v3"
)

func main() {
	// --version never reaches the action, which is there so that the linker keeps each package.
	app := cli.App{Name: "floor", Version: "1", Action: func(*cli.Context) error {
		_, err := git.PlainOpen(viper.GetString("dir"))
		text, _ := yaml.Marshal(cmp.Diff(os.Args, []string{}))
		color.Red("%s", text)
		return err
	}}
	if err := app.Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
